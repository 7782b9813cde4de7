package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/telemetry"
)

// Host runs the matches of one node.
type Host struct {
	node     string
	games    map[string]game.Definition
	settings Settings
	metrics  *telemetry.Metrics
	tracer   *telemetry.Tracer
	log      *slog.Logger
	flush    func()
	record   func(matchID string, epoch uint64) Recording

	system                         *actor.ActorSystem
	connections, channels, matches *supervisor
	clock                          *clock
	pool                           *pool
	relief, watchdog               *alarm
	// lifetime bounds the calls that games make to the outside world.
	lifetime context.Context //nolint:containedctx // It is the host's own, not a request's.
	cancel   context.CancelFunc
	phases   atomic.Uint64

	mu sync.Mutex
	// open has every match that is not closed, and running those that clients may reach.
	open    map[*Match]struct{}
	running map[string]*Match
}

// NewHost checks the games and starts the clock.
func NewHost(config Config) (*Host, error) {
	if config.Metrics == nil {
		return nil, errors.New("a host needs metrics")
	}
	h := &Host{
		node: config.Node, games: map[string]game.Definition{}, settings: cmp.Or(config.Settings, DefaultSettings()),
		metrics: config.Metrics, tracer: config.Tracer,
		log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), flush: config.Flush, record: config.Record,
		open: map[*Match]struct{}{}, running: map[string]*Match{},
	}
	if err := h.settings.Validate(); err != nil {
		return nil, err
	}
	for _, def := range config.Games {
		def, err := sim.Normalize(def)
		if err != nil {
			return nil, err
		}
		if _, twice := h.games[def.Name]; twice {
			return nil, fmt.Errorf("two games are named %q", def.Name)
		}
		h.games[def.Name] = def
	}
	if h.flush == nil {
		h.flush = func() {}
	}
	h.system = newSystem()
	h.connections = &supervisor{host: h, kind: "connection"}
	h.channels = &supervisor{host: h, kind: "channel", restart: true}
	h.matches = &supervisor{host: h, kind: "match", restart: true}
	h.lifetime, h.cancel = context.WithCancel(context.Background())
	h.pool = newPool(h.flush)
	h.clock = newClock(h.afterAlarms)
	h.relief, h.watchdog = h.clock.newAlarm(func() {}), h.clock.newAlarm(h.patrol)
	go h.clock.run()
	return h, nil
}

// afterAlarms sends what the alarms queued, and comes back for as long as ticks wait for a worker.
func (h *Host) afterAlarms() {
	h.flush()
	if h.pool.relieve() {
		h.relief.by(time.Now().Add(backlogAge))
	}
}

// Games lists the games by name, with their defaults filled in.
func (h *Host) Games() []game.Definition {
	return slices.SortedFunc(maps.Values(h.games), func(a, b game.Definition) int { return cmp.Compare(a.Name, b.Name) })
}

// System is the actor system, which the node's peer links share.
func (h *Host) System() *actor.ActorSystem { return h.system }

// WantsRestart tells that a hung game holds a thread, which only a new process frees.
func (h *Host) WantsRestart() bool { return h.metrics.HungSteps.Value() > 0 }

// Open builds a match. It neither ticks nor takes clients until Run.
func (h *Host) Open(ctx context.Context, spec Spec) (*Match, error) {
	start := spec.Start
	if spec.Checkpoint != nil {
		checkpoint, err := sim.DecodeCheckpoint(spec.Checkpoint)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrRefused, err)
		}
		start = checkpoint.Start
	}
	definition, known := h.games[start.GetGame()]
	if !known {
		return nil, fmt.Errorf("%w: %q", ErrUnknownGame, start.GetGame())
	}
	m := newMatch(h, definition, start, spec)
	h.mu.Lock()
	h.open[m] = struct{}{}
	h.mu.Unlock()
	h.watchdog.by(time.Now().Add(patrolEvery))

	_, err := ask(ctx, m, func(o *owner, reply func(struct{}, error)) { reply(struct{}{}, o.open(spec)) })
	if err != nil {
		m.Close(nil)
		if ending := m.aborted.Load(); ending != nil {
			return nil, fmt.Errorf("%w: %s", ErrRefused, ending.Detail)
		}
		return nil, err
	}
	return m, nil
}

// Close sends every client elsewhere, and stops.
func (h *Host) Close() {
	if h.lifetime.Err() != nil {
		return
	}
	h.cancel()
	for _, m := range h.openMatches() {
		m.Close(nil)
	}
	h.clock.close()
	h.pool.close()
	h.system.Shutdown()
}

func (h *Host) openMatches() []*Match {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.open))
}

// match finds a match that clients may reach, or nil.
func (h *Host) match(id string) *Match {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.running[id]
}

func (h *Host) admit(m *Match) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, open := h.open[m]; open {
		h.running[m.id] = m
	}
}

func (h *Host) forget(m *Match) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.open, m)
	if h.running[m.id] == m {
		delete(h.running, m.id)
	}
}

// tell drops a message to nobody.
func (h *Host) tell(pid *actor.PID, message any) {
	if pid != nil {
		h.system.Root.Send(pid, message)
	}
}

// firstTick picks when a match starts ticking, so that matches are spread over the tick period.
func (h *Host) firstTick(tickRate int) time.Time {
	phases := uint64(beatsPerSecond / tickRate)
	next := h.clock.beatAfter(time.Now())
	return h.clock.beat(next + (h.phases.Add(1)+phases-next%phases)%phases)
}
