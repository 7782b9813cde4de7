package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/sched"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/telemetry"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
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
	announce func(matchID string, epoch uint64)
	record   func(matchID string, epoch uint64) Recording
	// directions may be nil.
	directions func() *wirev1.Directions

	maxLatePeriods float64
	devBuild       uint32

	system      *actor.ActorSystem
	supervisors supervisors
	scheduler   *sched.Scheduler
	clock       *sched.Clock
	registry    *registry
	watchdog    *watchdog
	// lifetime bounds the calls that games make to the outside world.
	lifetime context.Context //nolint:containedctx // It is the host's own, not a request's.
	cancel   context.CancelFunc
}

// NewHost checks the games and starts the clock.
func NewHost(config Config) (*Host, error) {
	if config.Metrics == nil {
		return nil, errors.New("a host needs metrics")
	}
	h := &Host{
		node: config.Node, games: map[string]game.Definition{}, settings: cmp.Or(config.Settings, DefaultSettings()),
		metrics: config.Metrics, tracer: config.Tracer,
		log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), flush: config.Flush, announce: config.Announce, record: config.Record,
		registry: newRegistry(), maxLatePeriods: config.MaxLatePeriods, devBuild: config.DevBuild, directions: config.Directions,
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
		// Its series are there from the start, so that a first event shows as a rise.
		h.metrics.Game(def.Name)
	}
	if h.flush == nil {
		h.flush = func() {}
	}
	h.system = newSystem()
	h.supervisors = newSupervisors(h.system, h.log, &h.metrics.ActorRestarts)
	h.lifetime, h.cancel = context.WithCancel(context.Background())
	h.scheduler = sched.Start(runtime.GOMAXPROCS(0), h.flush)
	h.clock = h.scheduler.Clock
	h.watchdog = newWatchdog(h.clock, h.settings.StepTimeout, h.metrics)
	return h, nil
}

// DevBuild is that of the Config.
func (h *Host) DevBuild() uint32 { return h.devBuild }

// Games lists the games by name, with their defaults filled in.
func (h *Host) Games() []game.Definition {
	return slices.SortedFunc(maps.Values(h.games), func(a, b game.Definition) int { return cmp.Compare(a.Name, b.Name) })
}

// WantsRestart tells that a hung game holds a thread, which only a new process frees.
func (h *Host) WantsRestart() bool { return h.metrics.HungSteps.Value() > 0 }

// Open builds a match. It neither ticks nor takes clients until Run. The pprof labels of ctx go on
// every goroutine that runs the game's code.
func (h *Host) Open(ctx context.Context, spec Spec) (*Match, error) {
	start := spec.Start
	if spec.Checkpoint != nil {
		header, err := sim.CheckpointHeader(spec.Checkpoint)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrRefused, err)
		}
		start = header.Start
	}
	definition, known := h.games[start.GetGame()]
	if !known {
		return nil, fmt.Errorf("%w: %q", ErrUnknownGame, start.GetGame())
	}
	if spec.Checkpoint == nil && h.watchdog.hangsOn(start) {
		return nil, fmt.Errorf("%w: %s has hung while starting an earlier match with these params", ErrRefused, start.GetGame())
	}
	m := newMatch(context.WithoutCancel(ctx), h, start, spec)
	h.registry.add(m)
	h.watchdog.watch(m)

	_, err := ask(ctx, m, func(a *matchActor, reply func(struct{}, error)) {
		err := a.open(definition, owner.Origin{Start: spec.Start, Checkpoint: spec.Checkpoint, Entries: spec.Entries, Index: spec.Index, Rewinds: spec.Rewinds, Watched: spec.Watched})
		if err != nil {
			err = fmt.Errorf("%w: %w", ErrRefused, err)
		}
		reply(struct{}{}, err)
	})
	if err != nil {
		m.Close(nil)
		if ending := m.life.ended(); ending != nil {
			return nil, fmt.Errorf("%w: %s", ErrAborted, ending.Detail)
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
	for _, m := range h.registry.all() {
		m.Close(nil)
	}
	h.scheduler.Close()
	h.system.Shutdown()
}

// tell drops a message to nobody.
func (h *Host) tell(pid *actor.PID, message any) {
	if pid != nil {
		h.system.Root.Send(pid, message)
	}
}

// stop stops an actor ahead of the messages in its mailbox.
func (h *Host) stop(pid *actor.PID) { h.system.Root.Stop(pid) }
