package actors

import (
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/sched"
	"github.com/rally/rally/internal/telemetry"
)

// An actor that crashes more often than this is stopped, as restarting is not helping.
const (
	maxRestarts   = 5
	restartWindow = 10 * time.Second
)

// supervisors is a flat tree, with a guardian for each kind of actor: a channel must still be able
// to tell its client the end of a match whose game hangs.
type supervisors struct{ connections, channels, matches *supervisor }

func newSupervisors(system *actor.ActorSystem, log *slog.Logger, restarts *telemetry.Labelled) supervisors {
	supervise := func(kind string, restart bool) *supervisor {
		return &supervisor{system: system, log: log, restarts: restarts, kind: kind, restart: restart}
	}
	return supervisors{connections: supervise("connection", false), channels: supervise("channel", true), matches: supervise("match", true)}
}

// supervisor is the strategy for one kind of actor.
type supervisor struct {
	system   *actor.ActorSystem
	log      *slog.Logger
	restarts *telemetry.Labelled
	kind     string
	// restart is false for actors that are cheaper to replace than to rebuild.
	restart bool
}

func (s *supervisor) HandleFailure(
	_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID, history *actor.RestartStatistics, reason, _ any,
) {
	failure, _ := reason.(sched.Crash)
	s.log.Error("actor crashed", "kind", s.kind, "panic", failure.Reason, "stack", string(failure.Stack))
	s.restarts.Inc(s.kind)
	history.Fail()
	if s.restart && history.NumberOfFailures(restartWindow) <= maxRestarts {
		parent.RestartChildren(child)
	} else {
		parent.StopChildren(child)
	}
}

// spawn starts an actor. produce runs again at each restart.
func (s *supervisor) spawn(dispatcher actor.Dispatcher, box *sched.Mailbox, produce func() actor.Actor) *actor.PID {
	props := actor.PropsFromProducer(produce,
		actor.WithGuardian(s), actor.WithDispatcher(dispatcher), actor.WithMailbox(func() actor.Mailbox { return box }))
	return s.system.Root.Spawn(props)
}
