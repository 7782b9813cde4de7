package machine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/sim/schema"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// largestSchema is nearly all that a schema may be.
type largestSchema struct{}

func (largestSchema) Describe() ([]byte, error) {
	var described wirev1.Schema
	for i := range 230 {
		described.Entities = append(described.Entities, &wirev1.Field{Name: fmt.Sprint(strings.Repeat("x", 60), i), Kind: schema.Struct})
	}
	return described.MarshalVT()
}

func TestTheSchemaComesBeforeTheWelcomeAndOnlyOnce(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.start(0, over(netsim.Profile{Delay: 20 * ms, Jitter: 10 * ms, Loss: 0.2}))
		w.until("the welcome", 10*time.Second, func() bool { return a.Welcome() != nil })
		if a.schema == nil || len(a.schema.Entities) != 230 {
			t.Fatalf("the schema is %v", a.schema)
		}
		pieces := 0
		a.profile.Loss, a.drop = 0, func(p packet) bool {
			if p.GetControl().GetSchema() != nil && !p.link.closed {
				pieces++
			}
			return false
		}
		a.cut()
		a.awaitResumes(1)
		if pieces > 0 || a.schema == nil {
			t.Errorf("a resume brought %d pieces", pieces)
		}
	}, func(def *game.Definition) { def.Schema = largestSchema{} })
}

func TestALargeEntityTakesAboutTheTimeThatItsLinkNeeds(t *testing.T) {
	for loss, limit := range map[float64]time.Duration{0: time.Second, 0.1: 6 * time.Second} {
		inWorld(t, `{"Large": 73000}`, func(w *world) {
			a := w.join(0, over(netsim.Profile{Delay: 20 * ms, Rate: 250_000, Queue: 200 * ms, Loss: loss}))
			t.Log(w.until("the entity", limit, func() bool { return len(a.entities) == 2 }))
		})
	}
}
