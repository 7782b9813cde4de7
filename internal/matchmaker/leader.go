package matchmaker

import (
	"context"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"golang.org/x/time/rate"

	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// gatherFor lets tickets that arrive together meet in one pass.
	gatherFor = 10 * time.Millisecond
	// retryAfter is the pause after a failure, and between passes while nothing but time changes.
	retryAfter = 250 * time.Millisecond
	// restFactor keeps passes to a quarter of a core, since the node has matches to run.
	restFactor = 3
	// maxJobs bounds the allocations that are planned and not done, and maxWorkers those under way.
	maxJobs    = 512
	maxWorkers = 32
)

// leader is the actor. All that it knows comes from etcd, so a restart loses nothing.
type leader struct {
	*Matchmaker
	term    context.Context
	stopped chan<- struct{}

	// life ends when this incarnation of the actor does.
	life    context.Context
	end     context.CancelFunc
	helpers sync.WaitGroup
	send    func(message any)
	workers chan struct{}
	counts  chan *storev1.QueueDepths

	board board
	jobs  map[*job]bool
	// backoff holds the regions and matches that have just failed a queue, and until when it avoids them.
	backoff map[target]time.Time
	warned  time.Time

	timer              *time.Timer
	passAt, restsUntil time.Time
}

// The actor's messages. A restart keeps the mailbox, so each names the incarnation that it is for.
type (
	letter struct {
		to   *leader
		body any
	}
	news struct {
		updates []store.TicketUpdate
		whole   bool
		taken   chan struct{}
	}
	passDue struct{}
	jobDone struct {
		job *job
		err error
	}
)

// Receive implements actor.Actor.
func (l *leader) Receive(c actor.Context) {
	switch message := c.Message().(type) {
	case *actor.Started:
		l.start(c.ActorSystem().Root, c.Self())
	case *actor.Restarting:
		l.stop()
	case *actor.Stopped:
		l.stop()
		close(l.stopped)
	case letter:
		if message.to == l {
			l.handle(message.body)
		}
	}
}

func (l *leader) start(root *actor.RootContext, self *actor.PID) {
	l.life, l.end = context.WithCancel(l.term)
	l.send = func(body any) { root.Send(self, letter{l, body}) }
	l.workers, l.counts = make(chan struct{}, maxWorkers), make(chan *storev1.QueueDepths, 1)
	l.board, l.jobs, l.backoff = newBoard(), map[*job]bool{}, map[target]time.Time{}
	l.timer = time.AfterFunc(time.Hour, func() { l.send(passDue{}) })
	l.timer.Stop()
	l.helpers.Go(func() { l.publishDepths(l.life, l.counts) })
	l.helpers.Go(func() {
		clocks := skewCorrector{Matchmaker: l.Matchmaker, warnings: rate.Sometimes{Interval: time.Minute}}
		l.config.Store.MirrorOpenTickets(l.life, store.Mirror[store.TicketUpdate]{
			Replace: func(listing []store.TicketUpdate, _ int64) { l.deliver(clocks.listed(l.life, listing), true) },
			Apply:   func(changes []store.TicketUpdate, _ int64) { l.deliver(clocks.fresh(changes), false) },
		})
	})
}

// deliver returns once the actor has taken the updates, which keeps its mailbox short.
func (l *leader) deliver(updates []store.TicketUpdate, whole bool) {
	taken := make(chan struct{})
	l.send(news{updates, whole, taken})
	select {
	case <-taken:
	case <-l.life.Done():
	}
}

func (l *leader) stop() {
	l.end()
	l.timer.Stop()
	l.helpers.Wait()
	l.config.Metrics.TicketsWaiting.Set(0)
}

func (l *leader) handle(body any) {
	switch message := body.(type) {
	case news:
		if message.whole {
			l.board.replace(message.updates)
		} else {
			l.board.apply(message.updates)
		}
		close(message.taken)
		l.passWithin(gatherFor)
	case jobDone:
		l.finish(message.job, message.err)
		l.passWithin(gatherFor)
	case passDue:
		began := time.Now()
		l.pass(began)
		l.passAt, l.restsUntil = time.Time{}, time.Now().Add(restFactor*time.Since(began))
		if len(l.board.byID) > 0 {
			l.passWithin(retryAfter)
		}
	}
}

func (l *leader) passWithin(wait time.Duration) {
	at := time.Now().Add(max(wait, time.Until(l.restsUntil)))
	if l.passAt.IsZero() || at.Before(l.passAt) {
		l.passAt = at
		l.timer.Reset(time.Until(at))
	}
}
