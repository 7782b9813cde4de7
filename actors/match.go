package actors

import (
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// maxResultOnWire keeps the end of a match within one packet.
const maxResultOnWire = 512

// Match is the handle on a match actor. It holds what must still work when the game hangs.
type Match struct {
	host        *Host
	id          string
	epoch       uint64
	traceparent string
	definition  game.Definition
	log         *slog.Logger
	pid         *actor.PID
	mailbox     mailbox
	journal     *guardedJournal

	committed atomic.Uint64
	// awaited is the lowest tick whose commit is worth waking the actor for, or 0.
	awaited atomic.Uint64
	// suspended is set until Run, and while the match cannot commit.
	suspended atomic.Bool

	// progress is odd while the actor handles a message. The other two are the watchdog's.
	progress    atomic.Uint64
	patrolled   uint64
	stuckRounds int
	hung        atomic.Bool

	// announced is set once clients are being told the end.
	announced atomic.Pointer[wirev1.End]
	// aborted is set if the match had to be ended without a last tick.
	aborted atomic.Pointer[logv1.Ending]
	// halted is closed, and stopped set, when the actor will answer no more.
	halted   chan struct{}
	stopped  atomic.Bool
	done     chan struct{}
	closing  sync.Once
	lastTick atomic.Uint64

	mu         sync.Mutex
	channels   map[holder]*actor.PID
	spectators int
	closed     bool
}

func newMatch(h *Host, definition game.Definition, start *logv1.Start, spec Spec) *Match {
	m := &Match{
		host: h, id: start.MatchId, epoch: spec.Epoch, traceparent: start.Traceparent, definition: definition,
		log: h.log.With("match", start.MatchId, "epoch", spec.Epoch), journal: &guardedJournal{journal: spec.Journal},
		halted: make(chan struct{}), done: make(chan struct{}), channels: map[holder]*actor.PID{},
	}
	m.suspended.Store(true)
	// The owner outlives a restart of its actor, and mends itself from the log.
	o := newOwner(m)
	m.pid = h.matches.spawn(h.pool, &m.mailbox, func() actor.Actor { return o })
	return m
}

func (m *Match) tell(message any) { m.mailbox.PostUserMessage(message) }

// Run starts the ticks, or starts them again, and lets clients in.
func (m *Match) Run() {
	m.suspended.Store(false)
	m.host.admit(m)
	m.tell(task((*owner).run))
}

// Suspend stops the ticks, and tells clients to look for the match elsewhere. Run undoes it.
func (m *Match) Suspend() {
	m.suspended.Store(true)
	m.tell(task((*owner).suspend))
}

// Commit says that every tick up to this one will outlive the owner.
func (m *Match) Commit(tick uint64) {
	for known := m.committed.Load(); tick > known && !m.committed.CompareAndSwap(known, tick); {
		known = m.committed.Load()
	}
	if awaited := m.awaited.Load(); awaited != 0 && awaited <= tick && m.awaited.CompareAndSwap(awaited, 0) {
		m.tell(commitArrived{})
	}
}

// RequestCheckpoint has the journal given a checkpoint now, as a new standby needs.
func (m *Match) RequestCheckpoint() { m.tell(task((*owner).checkpointNow)) }

// SetStandby tells clients where to look first if this node goes silent. It may be nil.
func (m *Match) SetStandby(standby *wirev1.Route) {
	m.tell(task(func(o *owner) { o.setStandby(standby) }))
}

// Done is closed when the match has left this node.
func (m *Match) Done() <-chan struct{} { return m.done }

// Close takes the match off this node. Unless it has ended, its clients are sent to a route, or
// with nil to any endpoint that they know. The journal hears nothing more once the call in
// progress, if any, has returned.
func (m *Match) Close(to *wirev1.Route) {
	m.closing.Do(func() {
		m.journal.closed.Store(true)
		m.host.forget(m)
		m.halt()
		m.mu.Lock()
		m.closed = true
		m.mu.Unlock()
		if m.announced.Load() == nil {
			m.tellChannels(&redirected{to: to})
			m.host.flush()
		}
		m.retireChannels()
		close(m.done)
	})
}

func (m *Match) halt() {
	if m.stopped.CompareAndSwap(false, true) {
		close(m.halted)
		m.host.system.Root.Stop(m.pid)
	}
}

// abort ends a match that cannot run a last tick. It does not need the actor.
func (m *Match) abort(ending *logv1.Ending) {
	if m.stopped.Load() || !m.aborted.CompareAndSwap(nil, ending) {
		return
	}
	m.log.Error("match aborted", "why", ending.Detail)
	m.halt()
	m.announce(m.lastTick.Load(), ending)
	m.tellChannels(&finished{end: m.announced.Load()})
	m.closeAfter(m.host.settings.Linger)
}

// announce reports the end to the journal, once.
func (m *Match) announce(tick uint64, ending *logv1.Ending) {
	end := &wirev1.End{Reason: strings.ToLower(strings.TrimPrefix(ending.Reason.String(), "REASON_")), Tick: tick}
	if len(ending.Data) <= maxResultOnWire {
		end.Result = ending.Data
	}
	if m.announced.CompareAndSwap(nil, end) && m.host.match(m.id) == m {
		m.journal.Ended(tick, ending)
	}
}

func (m *Match) closeAfter(delay time.Duration) {
	m.host.clock.newAlarm(func() { m.Close(nil) }).by(time.Now().Add(delay))
}

// guardedJournal keeps a Journal's promises when the watchdog and a slow actor both reach for it.
type guardedJournal struct {
	mu      sync.Mutex
	journal Journal
	closed  atomic.Bool
}

func (g *guardedJournal) use(call func(Journal)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed.Load() {
		call(g.journal)
	}
}

func (g *guardedJournal) Ended(tick uint64, ending *logv1.Ending) {
	g.use(func(j Journal) { j.Ended(tick, ending) })
}
