package inspect

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/schema"
	"github.com/rally/rally/internal/sim/view"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// Limits bound what is shown. Bytes holds for the entities, and again for the state. Zero means none.
type Limits struct{ Entities, Bytes int }

// APILimits keep a reply small enough to pass between nodes, and to a browser.
var APILimits = Limits{Entities: 5000, Bytes: 1 << 20}

// Still is a match at one tick. It never changes, so it can be described away from the match.
type Still struct {
	schema   *schema.Schema
	tickRate int
	view     *view.View
	save     []byte
}

// Capture runs the game's View and Save.
func Capture(match *sim.Sim) (Still, error) {
	seen, viewErr := match.View()
	save, saveErr := match.Save()
	return Still{match.Schema(), match.Definition().TickRate, seen, slices.Clone(save)}, cmp.Or(viewErr, saveErr)
}

// Describe leaves out all that spectators may not see, unless hiddenToo.
func (s Still) Describe(hiddenToo bool, limits Limits) *rallyv1.GetMatchStateResponse {
	state := &rallyv1.GetMatchStateResponse{Tick: s.view.Tick, TickRate: uint32(s.tickRate), Redacted: !hiddenToo}
	fits := func(bytes int) bool { return limits.Bytes == 0 || bytes <= limits.Bytes }
	if hiddenToo && fits(len(s.save)) {
		if whole := Save(s.save); fits(proto.Size(whole)) {
			state.State = whole
		}
	}
	entities := slices.Collect(s.view.All)
	if !hiddenToo {
		entities = entities[:0]
		for _, sighting := range s.view.Sightings(nil, view.Viewer{Seat: game.Spectator}) {
			entities = append(entities, s.view.At(sighting))
		}
	}
	slices.SortFunc(entities, func(a, b *view.Entity) int { return cmp.Compare(a.ID, b.ID) })
	bytes := 0
	for i, e := range entities {
		kind, value := entity(s.schema, e.Data)
		bytes += proto.Size(value)
		if limits.Entities > 0 && i == limits.Entities || !fits(bytes) {
			state.EntitiesLeftOut = uint32(len(entities) - i)
			break
		}
		state.Entities = append(state.Entities, &rallyv1.EntityState{Id: e.ID, Type: NameOf(kind), Value: value, Hidden: e.VisibleTo != nil})
	}
	return state
}

func entity(types *schema.Schema, data []byte) (*schema.Field, *structpb.Value) {
	kind := types.EntityType(data)
	if kind == nil {
		return nil, Bytes(data)
	}
	return kind, Packed(kind, data[1:])
}
