package typed

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/schema"
)

type Suit uint8

func (Suit) Enum() []string { return []string{"clubs", "hearts", "spades"} }

type Card struct {
	Suit Suit
	Rank int `rally:"range=1:13"`
}

type Ship struct {
	Name   string  `rally:"len=8"`
	X, Y   float64 `rally:"range=-100:100,step=0.1,lerp,pos"`
	Aim    float32 `rally:"angle,lerp"`
	HP     int     `rally:"range=0:100"`
	Alive  bool
	Hand   []Card `rally:"max=2"`
	Ammo   [2]uint16
	Score  int64
	Serial uint64
	Mass   float32
	Secret map[string]int `rally:"private"`
	hidden int
}

var ship = Ship{
	Name: "ann", X: -12.3, Y: 100, Aim: -math.Pi / 2, HP: 42, Alive: true, Hand: []Card{{2, 13}, {0, 1}},
	Ammo: [2]uint16{0, 65535}, Score: math.MinInt64, Serial: math.MaxUint64, Mass: 1.5,
}

type viewOf struct {
	game.View
	game.Entity
}

func (v *viewOf) Add(e game.Entity) {
	v.Entity = e
	v.Data = bytes.Clone(e.Data)
}

func shown[T any](e *Entity[T], value T) game.Entity {
	view := new(viewOf)
	e.Add(view, 1, &value)
	return view.Entity
}

func parsed(t testing.TB, s *Schema) *schema.Schema {
	t.Helper()
	encoded, err := s.Describe()
	if err != nil {
		t.Fatal(err)
	}
	result, _ := schema.Parse(encoded)
	return result
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestAValueComesBackAsAnEntityAndAsAMessageWithTheTypeOrWithout(t *testing.T) {
	s := NewSchema()
	entities, events := NewEntity[Ship](s), NewEvent[Ship](s)
	secretive := ship
	secretive.Secret, secretive.hidden = map[string]int{"a": 1}, 7
	entity := shown(entities, secretive)
	got, _ := entities.From(entity.Data)
	same(t, "the entity", got, ship)
	same(t, "its position", entity.Position, game.At(-12.3, 100))
	payload, _ := events.Encode(secretive)
	got, _ = events.From(payload)
	same(t, "the event", got, ship)

	plain := map[string]schema.Value{
		"name": "ann", "x": -12.3, "y": 100.0, "aim": -math.Pi / 2, "hp": int64(42), "alive": true,
		"hand": []schema.Value{map[string]schema.Value{"suit": "spades", "rank": int64(13)}, map[string]schema.Value{"suit": "clubs", "rank": int64(1)}},
		"ammo": []schema.Value{int64(0), int64(65535)}, "score": int64(math.MinInt64), "serial": uint64(math.MaxUint64), "mass": 1.5,
	}
	described := parsed(t, s)
	value, _ := described.EntityType(entity.Data).DecodePacked(entity.Data[1:])
	same[schema.Value](t, "the entity, by the schema", value, plain)
	same(t, "and encoded again", described.Entities[0].EncodePacked(nil, value), entity.Data[1:])
	kind, body := schema.MessageType(described.Events, payload)
	value, _ = kind.DecodeTagged(body)
	same[schema.Value](t, "the event, by the schema", value, plain)
	same(t, "the numbers that a delta can shorten", described.Entities[0].Counters(), []schema.Span{{Offset: 1, Size: 2}, {Offset: 3, Size: 2}, {Offset: 5, Size: 2}, {Offset: 9, Size: 2}, {Offset: 11, Size: 2}, {Offset: 29, Size: 4}})
}

func TestWhatIsOutOfRangeIsClampedInAnEntityAndRefusedInAMessage(t *testing.T) {
	s := NewSchema()
	entities, events := NewEntity[Ship](s), NewEvent[Ship](s)
	for message, test := range map[string]struct{ given, shown Ship }{
		"Ship.x must be from -100 to 100":            {Ship{X: 1e30}, Ship{X: 100}},
		"Ship.y must be from -100 to 100":            {Ship{Y: math.NaN()}, Ship{}},
		"Ship.hp must be from 0 to 100":              {Ship{HP: 256}, Ship{HP: 100}},
		"Ship.aim must be a finite number":           {Ship{Aim: float32(math.Inf(1))}, Ship{}},
		"Ship.mass must be a finite number":          {Ship{Mass: float32(math.Inf(-1))}, Ship{Mass: -math.MaxFloat32}},
		"Ship.name must be at most 8 bytes of UTF-8": {Ship{Name: "1234567é"}, Ship{Name: "1234567"}},
		"Ship.hand must have at most 2 elements":     {Ship{Hand: []Card{{0, 1}, {0, 2}, {0, 3}}}, Ship{Hand: []Card{{0, 1}, {0, 2}}}},
		"Ship.hand[].rank must be from 1 to 13":      {Ship{Hand: []Card{{}}}, Ship{Hand: []Card{{0, 1}}}},
		"Ship.hand[].suit must be one of clubs,":     {Ship{Hand: []Card{{9, 1}}}, Ship{Hand: []Card{{2, 1}}}},
	} {
		got, _ := entities.From(shown(entities, test.given).Data)
		same(t, message, got, test.shown)
		if _, err := events.Encode(test.given); err == nil || !strings.HasPrefix(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
	turned, _ := entities.From(shown(entities, Ship{Aim: 2.5 * math.Pi}).Data)
	same(t, "an angle of more than a turn", turned.Aim, math.Pi/2)
}

func refusal[T any]() string {
	s := NewSchema()
	NewEntity[T](s)
	_, err := s.Describe()
	if err == nil {
		return "no error"
	}
	return err.Error()
}

func TestATypeThatCannotBeSyncedIsRefusedByItsField(t *testing.T) {
	type (
		WithMap     struct{ Bag map[string]int }
		WithPointer struct{ Inner []struct{ Target *Card } }
		Tree        struct{ Kids []Tree }
		Typo        struct {
			HP int `rally:"rnage=0:9"`
		}
		Narrow struct {
			HP uint8 `rally:"range=0:300"`
		}
		Backwards struct {
			X float64 `rally:"range=9:0,step=1"`
		}
		NoStep struct {
			X float64 `rally:"range=0:9"`
		}
		MaxOnText struct {
			Name string `rally:"max=9"`
		}
		Lower struct {
			hp int `rally:"range=0:9"` //nolint:unused // It is refused.
		}
		Unsent struct{ x, y int } //nolint:unused // It is refused.
		OnePos struct {
			X float64 `rally:"pos"`
		}
		LerpText struct {
			Name string `rally:"lerp"`
		}
		Twins    struct{ ID, Id int } //nolint:revive // They are refused.
		Opaque   struct{ When time.Time }
		Enormous struct{ Grid [300][300]bool }
	)
	for got, want := range map[string]string{
		refusal[WithMap]():     "WithMap.Bag is a map[string]int, which cannot be synced",
		refusal[WithPointer](): "WithPointer.Inner[].Target is a *typed.Card",
		refusal[Tree]():        "nested more than 8 deep, or within itself",
		refusal[Typo]():        `Typo.HP has "rnage=0:9" in its tag`,
		refusal[Narrow]():      "Narrow.HP needs a range of whole numbers, in rising order, within 0:255",
		refusal[Backwards]():   "Backwards.X needs a range of two numbers",
		refusal[NoStep]():      "NoStep.X needs both a range and a step",
		refusal[MaxOnText]():   "MaxOnText.Name has max in its tag, which is for a slice; a string takes len",
		refusal[Lower]():       "Lower.hp has a tag, but is not exported",
		refusal[Unsent]():      "Unsent.x is not exported, nor is any other field",
		refusal[OnePos]():      "OnePos must have pos in the tags of two numbers",
		refusal[LerpText]():    "LerpText.Name has lerp or pos in its tag",
		refusal[Twins]():       "Twins.id cannot be told from Twins.id",
		refusal[Opaque]():      "Opaque.when has no exported fields",
		refusal[Enormous]():    "Enormous.grid holds over 65536 values",
		refusal[int]():         "int must be a struct",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAMessageMeansTheSameToAnotherVersion(t *testing.T) {
	var old []byte
	var readOld func([]byte) any
	{
		type Play struct {
			Card    Card
			Dropped string
			Bet     float64 `rally:"range=0:10,step=0.5"`
		}
		plays := NewCommand[Play](NewSchema())
		old, _ = plays.Encode(Play{Card{1, 7}, "x", 2.5})
		readOld = func(payload []byte) any {
			value, _ := plays.From(payload)
			return []any{value.Card, value.Dropped, value.Bet}
		}
	}
	type Play struct {
		Dice int     `rally:"range=1:6"`
		Bet  float32 `rally:"range=-5:500,step=0.01"`
		Card Card
	}
	s := NewSchema()
	plays := NewCommand[Play](s)
	same(t, "the check", parsed(t, s).CheckCommand(old), nil)
	got, _ := plays.From(old)
	same(t, "an old message", got, Play{1, 2.5, Card{1, 7}})
	later, _ := plays.Encode(Play{3, 400, Card{2, 2}})
	same[any](t, "a new message, to the old version", readOld(later), []any{Card{2, 2}, "", 10.0})
}

func TestWhatAClientSendsMustFit(t *testing.T) {
	type Stick struct {
		X    float32 `rally:"range=-1:1,step=0.01"`
		Fire bool
		Raw  float32
	}
	s := NewSchema()
	sticks := NewInput[Stick](s)
	NewCommand[Card](s)
	described := parsed(t, s)
	good := sticks.Encode(Stick{X: 5, Fire: true})
	same(t, "a clamped input", sticks.From(good), Stick{X: 1, Fire: true})
	same(t, "a neutral one", sticks.Of(game.Player{}), Stick{})
	same(t, "a good one's check", described.CheckInput(good), nil)
	for _, bad := range [][]byte{good[:5], append(good[:6:6], 0), {201, 0, 0, 0, 0, 0}, {0, 2, 0, 0, 0, 0}, {0, 0, 0, 0, 0xc0, 0x7f}} {
		if described.CheckInput(bad) == nil {
			t.Errorf("the input %v passed", bad)
		}
	}
	type Card struct {
		Rank int
		Suit string
	}
	loose := NewCommand[Card](NewSchema())
	tooHigh, _ := loose.Encode(Card{Rank: 14})
	noSuit, _ := loose.Encode(Card{Rank: 1, Suit: "no"})
	fine, _ := loose.Encode(Card{Rank: 13})
	same(t, "a good command's check", described.CheckCommand(fine), nil)
	for _, bad := range [][]byte{tooHigh, noSuit, fine[:len(fine)-1], append(fine, fine[2:]...), []byte("hello"), nil} {
		if described.CheckCommand(bad) == nil {
			t.Errorf("the command %v passed", bad)
		}
	}
}

type world struct {
	Ships   []Ship
	byName  map[string]*Card
	When    time.Time
	Dice    rand.PCG
	Seen    map[[2]int]struct{}
	Scratch func() `rally:"-"`
}

func (*world) Step(game.Tick) {}
func (*world) View(game.View) {}

func TestAStateSavesExactlyAndInOneOrder(t *testing.T) {
	build := State(NewSchema(), func(game.Setup) (*world, error) { return new(world), nil })
	first, _ := build(game.Setup{})
	exact := ship
	exact.X, exact.HP, exact.hidden, exact.Secret = 1234.56789, -5, 7, map[string]int{"a": 1, "b": 2, "c": 3}
	*Of[world](first) = world{
		Ships: []Ship{exact}, byName: map[string]*Card{"none": nil, "ace": {1, 1}}, When: time.Unix(5, 6).UTC(),
		Dice: *rand.NewPCG(1, 2), Seen: map[[2]int]struct{}{{1, 2}: {}, {-3, 4}: {}},
	}
	save, _ := first.Save()
	for range 10 {
		second, _ := build(game.Setup{})
		same(t, "Load", second.Load(save, 1), nil)
		same(t, "the state", Of[world](second), Of[world](first))
		again, _ := second.Save()
		same(t, "its save", again, save)
	}
	for cut := range save {
		if second, _ := build(game.Setup{}); second.Load(save[:cut], 1) == nil {
			t.Fatalf("a save that was cut at %d loaded", cut)
		}
	}
	plain, _ := schema.DecodeSave(save)
	same[schema.Value](t, "a field, without the game", plain.(map[string]schema.Value)["byName"].(map[string]schema.Value)["none"], nil)
}

type versioned[T any] struct{ Data T }

func (*versioned[T]) Step(game.Tick) {}
func (*versioned[T]) View(game.View) {}

func upgrade[Old, New any](old Old, fresh New) (New, error) {
	before, _ := State(NewSchema(), func(game.Setup) (*versioned[Old], error) { return &versioned[Old]{old}, nil })(game.Setup{})
	after, _ := State(NewSchema(), func(game.Setup) (*versioned[New], error) { return &versioned[New]{fresh}, nil })(game.Setup{})
	save, _ := before.Save()
	err := after.Load(save, 1)
	return Of[versioned[New]](after).Data, err
}

func TestASaveLoadsIntoALaterVersionOrNamesTheField(t *testing.T) {
	type old struct {
		Gone  []Card
		Score int8
		Speed int
	}
	type later struct {
		Speed  float64
		Added  string
		Points uint64 `rally:"name=score"`
	}
	got, err := upgrade(old{[]Card{{1, 2}}, 7, 3}, later{Added: "from New"})
	same(t, "the error", err, nil)
	same(t, "the state", got, later{3, "from New", 7})

	_, negative := upgrade(old{Score: -1}, later{})
	_, retyped := upgrade(old{}, struct{ Score string }{})
	_, shrunk := upgrade([]int{1, 2}, [1]int{})
	for want, err := range map[string]error{"Points was saved with a value that a uint64 cannot hold": negative, "Score was saved as int, and is now string": retyped, "room for 1": shrunk} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAStateThatCannotBeSavedIsRefusedByItsField(t *testing.T) {
	s := NewSchema()
	State(s, func(game.Setup) (*versioned[[]struct{ done chan int }], error) { return nil, nil })
	if _, err := s.Describe(); err == nil || !strings.Contains(err.Error(), "Data[].done is a chan int, which cannot be saved") {
		t.Errorf("got %v", err)
	}
}

func FuzzDecoders(f *testing.F) {
	s := NewSchema()
	entities, requests := NewEntity[Ship](s), NewRequest[Ship, Card](s)
	build := State(s, func(game.Setup) (*world, error) { return &world{Ships: []Ship{ship}}, nil })
	state, _ := build(game.Setup{})
	save, _ := state.Save()
	command, _ := requests.Encode(ship)
	own := parsed(f, s)
	for _, data := range [][]byte{shown(entities, ship).Data, command, save} {
		f.Add(own.Encoded, data)
	}
	f.Fuzz(func(t *testing.T, description, data []byte) {
		if value, ok := entities.From(data); ok {
			again, _ := entities.From(shown(entities, value).Data)
			same(t, "an entity, encoded again", again, value)
		}
		if value, ok := requests.From(data); own.CheckCommand(data) == nil {
			if _, err := requests.Encode(value); !ok || err != nil {
				t.Errorf("a command that passed gave %v, %v", ok, err)
			}
		}
		state, _ := build(game.Setup{})
		_ = state.Load(data, 1)
		_, _ = schema.DecodeSave(data)
		other, err := schema.Parse(description)
		if err != nil {
			return
		}
		if kind := other.EntityType(data); kind != nil {
			value, _ := kind.DecodePacked(data[1:])
			same(t, "the check of what was encoded", kind.CheckPacked(kind.EncodePacked(nil, value)), nil)
		}
		if kind, body := schema.MessageType(other.Commands, data); kind != nil {
			_, _ = kind.DecodeTagged(body)
		}
	})
}

func BenchmarkAddEntity(b *testing.B) {
	type Dot struct {
		X, Y float32 `rally:"range=0:4095,step=0.0625,pos"`
		Kind uint8
	}
	dots, dot := NewEntity[Dot](NewSchema()), Dot{1, 2, 3}
	var view game.View = discard{}
	for b.Loop() {
		dots.Add(view, 1, &dot)
	}
}

type discard struct{ game.View }

func (discard) Add(game.Entity) {}
