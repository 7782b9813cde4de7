package actors

import (
	"log/slog"

	"github.com/asynkron/protoactor-go/actor"
)

func newSystem() *actor.ActorSystem {
	// protoactor would log dead letters whole, players' data included. Supervisors log crashes.
	system := actor.NewActorSystem(actor.WithDeadLetterThrottleCount(0),
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	// Its registry has 1,024 buckets of 32 maps. Each map allocates on first use and never shrinks,
	// so under churn a node would creep up by some 10 MB. One bucket is plenty.
	registry := system.ProcessRegistry.LocalPIDs
	kept := registry.LocalPIDs[0]
	for _, bucket := range registry.LocalPIDs[1:] {
		if !bucket.IsEmpty() {
			kept.MSet(bucket.Items())
		}
	}
	registry.LocalPIDs = append(registry.LocalPIDs[:0:0], kept)
	return system
}
