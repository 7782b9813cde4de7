package sched

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rally/rally/internal/base/ring"
)

const (
	// stuckAfter is how long a worker may stay with one match before others stop queueing for it.
	stuckAfter = 10 * time.Millisecond
	// tasksPerWorker is the backlog that is worth waking another thread for.
	tasksPerWorker = 16
	// backlogAge is how long a task may wait before any backlog is worth that.
	backlogAge = time.Millisecond
)

// Pool is the dispatcher for matches. Its workers keep their grown stacks. One that is stuck in a
// game cannot be killed, so it is replaced: there is at most one worker a match beyond size.
type Pool struct {
	size int
	// idle runs when a worker has run out of tasks.
	idle func()

	mu sync.Mutex
	// tasks has at most one task for each actor, since a mailbox that is scheduled waits to be run.
	tasks ring.Queue[func()]
	// A worker is either busy or sleeping, and at most size sleep. While there is a task, one is busy.
	busy, sleeping []*worker
	closed         bool
}

type worker struct {
	wake chan struct{}
	// since is when the worker took its task.
	since time.Time
}

func newPool(size int, idle func()) *Pool {
	p := &Pool{size: size, idle: idle}
	p.tasks.Retain(math.MaxInt)
	return p
}

// Throughput is part of actor.Dispatcher. A Mailbox does not ask.
func (p *Pool) Throughput() int { return 0 }

// Schedule queues a task. It neither blocks nor runs the task itself.
func (p *Pool) Schedule(task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tasks.Push(task)
	if len(p.busy) == 0 || len(p.busy) < p.size && p.tasks.Len() > tasksPerWorker*len(p.busy) {
		p.addWorker()
	}
}

// relieve adds a worker if tasks are waiting behind slow ones. It reports whether any still wait.
func (p *Pool) relieve() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tasks.Len() == 0 {
		return false
	}
	now, quick, moving := time.Now(), 0, 0
	for _, w := range p.busy {
		if age := now.Sub(w.since); age < backlogAge {
			quick, moving = quick+1, moving+1
		} else if age < stuckAfter {
			moving++
		}
	}
	if quick == 0 && moving < p.size {
		p.addWorker()
	}
	return true
}

func (p *Pool) addWorker() {
	var w *worker
	if n := len(p.sleeping); n > 0 {
		w, p.sleeping = p.sleeping[n-1], p.sleeping[:n-1]
	} else {
		w = &worker{wake: make(chan struct{}, 1)}
		go p.work(w)
	}
	w.since = time.Now()
	p.busy = append(p.busy, w)
	w.wake <- struct{}{}
}

func (p *Pool) work(w *worker) {
	retired := false
	defer func() {
		// A task has called runtime.Goexit, so the worker needs another goroutine.
		if !retired {
			w.wake <- struct{}{}
			go p.work(w)
		}
	}()
	for range w.wake {
		for task := p.next(w); task != nil; task = p.next(w) {
			task()
		}
		p.idle()
	}
	retired = true
}

// next takes a task, or else puts the worker to sleep or retires it.
func (p *Pool) next(w *worker) func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tasks.Len() > 0 {
		w.since = time.Now()
		return p.tasks.Pop()
	}
	p.busy = slices.DeleteFunc(p.busy, func(other *worker) bool { return other == w })
	if p.closed || len(p.sleeping) >= p.size {
		close(w.wake)
	} else {
		p.sleeping = append(p.sleeping, w)
	}
	return nil
}

func (p *Pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, w := range p.sleeping {
		close(w.wake)
	}
	p.sleeping = nil
}
