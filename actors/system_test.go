package actors

import (
	"log/slog"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// newSystem reaches into protoactor's registry, which a new version of it may lay out otherwise.
func TestTheRegistryOfActorsHasOneBucketAndHasLostNothing(t *testing.T) {
	silent := actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) })
	stock, system := actor.NewActorSystem(silent), newSystem()
	defer stock.Shutdown()
	defer system.Shutdown()
	want(t, "protoactor's own buckets, without which the rewrite can go", len(stock.ProcessRegistry.LocalPIDs.LocalPIDs), 1024)
	want(t, "buckets", len(system.ProcessRegistry.LocalPIDs.LocalPIDs), 1)

	var builtIn []string
	for _, bucket := range stock.ProcessRegistry.LocalPIDs.LocalPIDs {
		builtIn = append(builtIn, bucket.Keys()...)
	}
	want(t, "protoactor starts processes of its own", len(builtIn) > 0, true)
	for _, id := range builtIn {
		_, found := system.ProcessRegistry.GetLocal(id)
		want(t, id+" is still found", found, true)
	}

	echo := actor.PropsFromFunc(func(ctx actor.Context) {
		if text, ok := ctx.Message().(string); ok {
			ctx.Respond(text)
		}
	})
	for range 100 {
		pid := system.Root.Spawn(echo)
		if answer, err := system.Root.RequestFuture(pid, pid.Id, time.Minute).Result(); answer != pid.Id {
			t.Fatalf("%v answered %v, %v", pid, answer, err)
		}
		want(t, "the error from a stop", system.Root.StopFuture(pid).Wait(), nil)
		_, found := system.ProcessRegistry.Get(pid)
		want(t, "a stopped actor is found", found, false)
	}
}
