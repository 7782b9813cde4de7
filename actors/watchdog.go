package actors

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/sched"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const patrolEvery = 250 * time.Millisecond

// watchdog ends the matches whose game has hung. It counts its own rounds and not the time, so a
// node that was frozen in the middle of a step does not blame the game.
type watchdog struct {
	clock   *sched.Clock
	alarm   *sched.Alarm
	timeout time.Duration
	metrics *telemetry.Metrics

	mu sync.Mutex
	// A match whose actor has not stopped is in one of these.
	watched, hung map[*Match]struct{}
}

// pulse is how the watchdog tells a match's actor that is busy from one that is stuck.
type pulse struct {
	// count is odd while the actor handles a message, and changes whenever it gets anywhere.
	count atomic.Uint64

	// Only the watchdog uses these. stuckRounds is how long count has been at seen.
	seen        uint64
	stuckRounds int
}

func (p *pulse) enter()    { p.count.Add(1) }
func (p *pulse) progress() { p.count.Add(2) }
func (p *pulse) leave()    { p.count.Add(1) }

// sample counts the rounds for which the actor has been stuck.
func (p *pulse) sample() int {
	if count := p.count.Load(); count != p.seen || count%2 == 0 {
		p.seen, p.stuckRounds = count, 0
	} else {
		p.stuckRounds++
	}
	return p.stuckRounds
}

func newWatchdog(clock *sched.Clock, timeout time.Duration, metrics *telemetry.Metrics) *watchdog {
	w := &watchdog{clock: clock, timeout: timeout, metrics: metrics, watched: map[*Match]struct{}{}, hung: map[*Match]struct{}{}}
	w.alarm = clock.NewAlarm(w.patrol)
	return w
}

// watch follows a match until its actor has stopped, which a hung one never does, even once closed.
func (w *watchdog) watch(m *Match) {
	w.mu.Lock()
	w.watched[m] = struct{}{}
	w.mu.Unlock()
	w.wake()
}

// forget is for an actor that has stopped. If its game had hung, it has returned after all.
func (w *watchdog) forget(m *Match) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.watched, m)
	delete(w.hung, m)
	w.metrics.HungSteps.Set(len(w.hung))
}

func (w *watchdog) wake() { w.alarm.By(w.clock.Now() + patrolEvery) }

func (w *watchdog) patrol() {
	stuck, hung, more := w.findHung()
	for _, m := range stuck {
		m.log.use(Journal.Stuck)
	}
	for _, m := range hung {
		err := fmt.Errorf("the game did not return within %v", w.timeout)
		if m.life.closed() {
			m.logger.Error("a game hangs in a match that has left this node", "why", err)
		}
		m.abort(owner.GameError(err))
	}
	if more {
		w.wake()
	}
}

// findHung returns the matches that have just been stuck for a round, and for the timeout. It tells whether there are others to watch.
func (w *watchdog) findHung() (stuck, hung []*Match, more bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	depth := 0
	for m := range w.watched {
		depth += m.mailbox.UserMessageCount()
		switch m.pulse.sample() {
		case 1:
			stuck = append(stuck, m)
		case int(w.timeout / patrolEvery):
			delete(w.watched, m)
			w.hung[m], hung = struct{}{}, append(hung, m)
		}
	}
	w.metrics.HungSteps.Set(len(w.hung))
	w.metrics.MailboxDepth.Set(depth)
	return stuck, hung, len(w.watched) > 0
}

// hangsOn reports whether a game is still stuck in starting a match like this one. Each retry of
// such a request would cost the node another thread, and perhaps a core.
func (w *watchdog) hangsOn(start *logv1.Start) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for m := range w.hung {
		if m.setup != nil && !m.built.Load() && m.setup.Game == start.Game && m.setup.MaxSeats == start.MaxSeats && bytes.Equal(m.setup.Params, start.Params) {
			return true
		}
	}
	return false
}
