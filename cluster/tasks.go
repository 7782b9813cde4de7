package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/rally/rally/internal/base/wait"
)

// tasks are the goroutines that closing the cluster stops and waits for.
type tasks struct {
	ctx     context.Context
	running sync.WaitGroup

	// mu keeps a task from starting once the wait may have begun.
	mu     sync.Mutex
	cancel context.CancelFunc
}

func newTasks() *tasks {
	ctx, cancel := context.WithCancel(context.Background())
	return &tasks{ctx: ctx, cancel: cancel}
}

// spawn does nothing after stop.
func (t *tasks) spawn(task func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		t.running.Go(task)
	}
}

func (t *tasks) every(pause time.Duration, task func()) {
	t.spawn(func() {
		for wait.Beat(t.ctx, pause) {
			task()
		}
	})
}

func (t *tasks) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cancel()
}
