package typed

import (
	"encoding/json"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/schema/bind"
)

// World is a pointer to a game's state, which needs no Save or Load of its own. It may also be a
// [game.Reporter], [game.Closer] or [game.SnapshotRater].
type World[T any] interface {
	*T
	Step(game.Tick)
	View(game.View)
}

// State makes a Definition's New, whose states save and load themselves.
//
// A save has every field, exported or not, exactly, but for those tagged `rally:"-"`. Fields are matched
// by name, so a later version may add, drop and reorder them. One that a save lacks keeps what build gave it.
// Two pointers to one value become two values, and a nil map becomes an empty one.
func State[T any, W World[T]](s *Schema, build func(game.Setup) (W, error)) func(game.Setup) (game.State, error) {
	saver, err := bind.SaverOf[T]()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note(err)
	return func(setup game.Setup) (game.State, error) {
		if err != nil {
			return nil, err
		}
		world, err := build(setup)
		if err != nil || world == nil {
			return nil, err
		}
		saved := state[T, W]{world, saver}
		if closer, closes := any(world).(game.Closer); closes {
			return closingState[T, W]{saved, closer}, nil
		}
		return saved, nil
	}
}

// Of gives the world within a state that [State] made, as for a test or a lockstep client. It is nil for any other.
func Of[T any](s game.State) *T {
	wrapper, ok := s.(interface{ unwrap() stepper })
	if !ok {
		return nil
	}
	world, _ := any(wrapper.unwrap()).(*T)
	return world
}

type stepper interface{ Step(game.Tick) }

type state[T any, W World[T]] struct {
	world W
	saver *bind.Saver[T]
}

type closingState[T any, W World[T]] struct {
	state[T, W]
	game.Closer
}

func (s state[T, W]) unwrap() stepper               { return s.world }
func (s state[T, W]) Step(tick game.Tick)           { s.world.Step(tick) }
func (s state[T, W]) View(view game.View)           { s.world.View(view) }
func (s state[T, W]) Save() ([]byte, error)         { return s.saver.Save(s.world) }
func (s state[T, W]) Load(save []byte, _ int) error { return s.saver.Load(s.world, save) }

func (s state[T, W]) Result() json.RawMessage {
	if reporter, ok := any(s.world).(game.Reporter); ok {
		return reporter.Result()
	}
	return nil
}

func (s state[T, W]) SnapshotRate() int {
	if rater, ok := any(s.world).(game.SnapshotRater); ok {
		return rater.SnapshotRate()
	}
	return 0
}
