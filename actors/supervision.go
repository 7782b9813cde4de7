package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// An actor that crashes more often than this is stopped, as restarting is not helping.
const (
	maxRestarts   = 5
	restartWindow = 10 * time.Second
)

// crash is a panic in an actor.
type crash struct {
	reason string
	stack  []byte
}

// supervisor is the strategy for one kind of actor. The tree is flat, with a guardian for each
// kind: a channel must still be able to tell its client the end of a match whose game hangs.
type supervisor struct {
	host *Host
	kind string
	// restart is false for actors that are cheaper to replace than to rebuild.
	restart bool
}

func (s *supervisor) HandleFailure(
	_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID, history *actor.RestartStatistics, reason, _ any,
) {
	failure, _ := reason.(crash)
	s.host.log.Error("actor crashed", "kind", s.kind, "panic", failure.reason, "stack", string(failure.stack))
	s.host.metrics.ActorRestarts.Inc(s.kind)
	history.Fail()
	if s.restart && history.NumberOfFailures(restartWindow) <= maxRestarts {
		parent.RestartChildren(child)
	} else {
		parent.StopChildren(child)
	}
}

// onSender runs an actor on the goroutine that sends to it, unless it is running already.
var onSender = actor.NewSynchronizedDispatcher(0)

// spawn starts an actor. produce runs again at each restart.
func (s *supervisor) spawn(dispatcher actor.Dispatcher, box *mailbox, produce func() actor.Actor) *actor.PID {
	props := actor.PropsFromProducer(produce,
		actor.WithGuardian(s), actor.WithDispatcher(dispatcher), actor.WithMailbox(func() actor.Mailbox { return box }))
	return s.host.system.Root.Spawn(props)
}
