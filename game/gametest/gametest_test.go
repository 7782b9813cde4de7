package gametest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/game"
)

// toy is a game whose step and view each test supplies.
type toy struct {
	Sum     int64
	Padding []byte
	unsaved int64
	step    func(*toy, game.Tick)
	view    func(*toy, game.View)
}

func (s *toy) Step(tick game.Tick)           { s.step(s, tick) }
func (s *toy) Save() ([]byte, error)         { return json.Marshal(s) }
func (s *toy) Load(save []byte, _ int) error { return json.Unmarshal(save, s) }

func (s *toy) View(view game.View) {
	if s.view != nil {
		s.view(s, view)
	}
}

func toyGame(step func(*toy, game.Tick), view func(*toy, game.View)) game.Definition {
	return game.Definition{Name: "toy", MaxSeats: 3, New: func(game.Setup) (game.State, error) { return &toy{step: step, view: view}, nil }}
}

func TestTheDeterminismCheckNamesTheFirstBadTickAndItsCause(t *testing.T) {
	const from = 17
	var global int64
	for name, test := range map[string]struct {
		flaw func(*toy, game.Tick)
		want []string
	}{
		"a range over a map": {func(s *toy, _ game.Tick) {
			keys := map[int64]bool{}
			for key := range int64(200) {
				keys[key] = true
			}
			for key := range keys {
				s.Sum = s.Sum*31 + key
			}
		}, []string{"tick 17 its save differs", "a range over a map"}},
		"the clock":         {func(s *toy, _ game.Tick) { s.Sum = time.Now().UnixNano() }, []string{"tick 17 ", "the clock"}},
		"the year alone":    {func(s *toy, _ game.Tick) { s.Sum = int64(time.Now().Year()) }, []string{"tick 17 ", "depends on the clock"}},
		"a global variable": {func(s *toy, _ game.Tick) { global++; s.Sum = global }, []string{"tick 17 ", "a global variable"}},
		"a forgotten field": {func(s *toy, _ game.Tick) { s.unsaved++; s.Sum = s.unsaved }, []string{"tick 18 ", "Save or Load leaves out", "\n  Sum: 2 before, 1 now"}},
		"an event alone": {func(_ *toy, tick game.Tick) {
			_ = tick.Emit(game.Everyone(), fmt.Append(nil, rand.Uint64()))
		}, []string{"tick 17 its events", "\n  events[0]: \""}},
		"the view alone": {func(s *toy, _ game.Tick) { s.unsaved++ }, []string{"tick 18 its view differs", `entity 1: "2" before, "1" now`}},
	} {
		t.Run(name, func(t *testing.T) {
			m := NewMatch(t, toyGame(func(s *toy, tick game.Tick) {
				if tick.Number() >= from {
					test.flaw(s, tick)
				}
			}, func(s *toy, view game.View) { view.Add(game.Entity{ID: 1, Data: fmt.Append(nil, s.unsaved)}) }), Options{})
			m.Play(from-1, Random{})
			m.CheckDeterminism()
			m.Play(20, Random{})
			got := fmt.Sprint(m.checkDeterminism())
			for _, want := range test.want {
				if !strings.Contains(got, want) {
					t.Errorf("got %q, want it to hold %q", got, want)
				}
			}
		})
	}
}

func shop(context.Context, game.Request) ([]byte, error) { return nil, errors.ErrUnsupported }

func TestRandomPlayersDoEverythingAndASoundGamePasses(t *testing.T) {
	seen := map[string]bool{}
	def := toyGame(func(s *toy, tick game.Tick) {
		s.Sum += tick.Rand().Int64N(100)
		for _, change := range tick.Changes() {
			seen[fmt.Sprint("change ", change.Kind)] = true
		}
		for _, player := range tick.Players() {
			seen[fmt.Sprint("source ", player.Source)] = true
			s.Sum += int64(player.Saw) + int64(len(player.Input))
		}
		for _, command := range tick.Commands() {
			_, _ = tick.Call("shop", command.Payload)
		}
		for _, answer := range tick.Answers() {
			seen["answer"] = true
			_ = tick.Emit(game.Everyone(), answer.Payload)
		}
	}, nil)
	def.Services = map[string]game.Service{"shop": shop}
	some := func(r *rand.Rand) []byte { return make([]byte, 1+r.IntN(8)) }
	m := NewMatch(t, def, Options{Seed: 1})
	m.Play(2000, Random{Input: some, Command: some, Answer: func(r *rand.Rand, _ Call) []byte { return some(r) }})
	if len(seen) != 4+3+1 {
		t.Errorf("the game saw only %v", seen)
	}
	m.CheckDeterminism()
}

func TestViewsAndEventsReachOnlyTheirAudience(t *testing.T) {
	m := NewMatch(t, toyGame(func(_ *toy, tick game.Tick) {
		for _, command := range tick.Commands() {
			_ = tick.Emit(game.Team(1), command.Payload)
			tick.End(json.RawMessage(`{"done":true}`))
		}
	}, func(_ *toy, view game.View) {
		view.Add(game.Entity{ID: 7, Data: []byte("plan"), VisibleTo: game.Team(1)})
	}), Options{})
	red, blue := m.Join("red"), m.JoinTeam("blue", 1)
	m.Send(red, []byte("psst"))
	m.Step(10)
	if got := m.Events(blue); !reflect.DeepEqual(got, [][]byte{[]byte("psst")}) || m.Events(blue) != nil {
		t.Errorf("blue got %q, or got it twice", got)
	}
	if string(m.View(blue)[7]) != "plan" {
		t.Errorf("blue sees %v", m.View(blue))
	}
	for _, outsider := range []game.Seat{red, game.Spectator} {
		if len(m.Events(outsider))+len(m.View(outsider)) > 0 {
			t.Errorf("seat %d was let in on it", outsider)
		}
	}
	if m.Tick() != 1 || string(m.Result()) != `{"done":true}` {
		t.Errorf("ended at tick %d with %s", m.Tick(), m.Result())
	}
}

func TestWhatIsTooLargeIsReportedWithItsLimit(t *testing.T) {
	idle := func(*toy, game.Tick) {}
	for name, test := range map[string]struct {
		def   game.Definition
		limit int
	}{
		"view": {toyGame(idle, func(_ *toy, view game.View) { view.Add(game.Entity{Data: make([]byte, game.MaxView)}) }), game.MaxView},
		"save": {toyGame(func(s *toy, _ game.Tick) { s.Padding = make([]byte, game.MaxSave) }, nil), game.MaxSave},
		"event": {toyGame(func(_ *toy, tick game.Tick) {
			panic(tick.Emit(game.Everyone(), make([]byte, game.MaxMessage+1)))
		}, nil), game.MaxMessage},
	} {
		got := fmt.Sprint(NewMatch(t, test.def, Options{}).step(1))
		if !strings.Contains(got, name) || !strings.Contains(got, fmt.Sprint("limit of ", test.limit)) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAGameThatWaitsIsFirstSteppedWhenItsPlayersAreIn(t *testing.T) {
	def := toyGame(func(s *toy, _ game.Tick) { s.Sum++ }, nil)
	def.MinSeats, def.WaitForPlayers = 2, time.Second
	m := NewMatch(t, def, Options{})
	m.Join("early")
	m.Step(10)
	m.Join("late")
	m.Step(3)
	if steps := m.State().(*toy).Sum; steps != 3 {
		t.Errorf("the game was stepped %d times, want 3", steps)
	}
	m.CheckDeterminism()
}

func TestSceneryThatChangesWithoutItsVersionIsNoticed(t *testing.T) {
	m := NewMatch(t, toyGame(func(s *toy, _ game.Tick) { s.Sum++ }, func(s *toy, view game.View) {
		view.Scenery(0, func(view game.View) { view.Add(game.Entity{Data: []byte{byte(s.Sum)}}) })
	}), Options{})
	m.Join("ada")
	m.Step(3)
	if err := m.checkDeterminism(); err == nil || !strings.Contains(err.Error(), "scenery") {
		t.Errorf("got %v", err)
	}
}
