package actors

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/sched"
	"github.com/rally/rally/internal/telemetry"
)

const patrolEvery = 250 * time.Millisecond

// watchdog ends the matches whose game has hung. It counts its own rounds and not the time, so a
// node that was frozen in the middle of a step does not blame the game.
type watchdog struct {
	registry *registry
	clock    *sched.Clock
	alarm    *sched.Alarm
	timeout  time.Duration
	metrics  *telemetry.Metrics
}

// pulse is how the watchdog tells a match's actor that is busy from one that is stuck.
type pulse struct {
	// count is odd while the actor handles a message, and changes whenever it gets anywhere.
	count atomic.Uint64
	// hung tells that the actor is counted in the HungSteps metric.
	hung atomic.Bool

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

func newWatchdog(matches *registry, clock *sched.Clock, timeout time.Duration, metrics *telemetry.Metrics) *watchdog {
	w := &watchdog{registry: matches, clock: clock, timeout: timeout, metrics: metrics}
	w.alarm = clock.NewAlarm(w.patrol)
	return w
}

// wake must follow each match that opens, since the watchdog sleeps while there is none.
func (w *watchdog) wake() { w.alarm.By(w.clock.Now() + patrolEvery) }

func (w *watchdog) patrol() {
	matches, depth := w.registry.all(), 0
	for _, m := range matches {
		depth += m.mailbox.UserMessageCount()
		if m.pulse.sample() == int(w.timeout/patrolEvery) {
			w.metrics.HungSteps.Add(1)
			m.pulse.hung.Store(true)
			m.abort(owner.GameError(fmt.Errorf("the game did not return within %v", w.timeout)))
		}
	}
	w.metrics.MailboxDepth.Set(depth)
	if len(matches) > 0 {
		w.wake()
	}
}

// stopped notes that an actor has stopped. If its game had hung, it has returned after all.
func (w *watchdog) stopped(p *pulse) {
	if p.hung.Load() {
		w.metrics.HungSteps.Add(-1)
	}
}
