package typed

import (
	"errors"
	"fmt"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/schema/bind"
)

// Input is the type of a game's per-tick input.
type Input[T any] struct{ bound *bind.Type[T] }

// NewInput declares the input. A game has at most one, of a fixed size: no strings and no slices.
func NewInput[T any](s *Schema) *Input[T] {
	return &Input[T]{declare(s, func(bound *bind.Type[T]) error {
		switch size := bound.Field.FixedSize(); {
		case s.described.Input != nil:
			return errors.New("a game has one type of input")
		case size < 1 || size > game.MaxInput:
			return fmt.Errorf("the input %s must take 1 to %d bytes, with no string or slice in it", bound.Field.Name, game.MaxInput)
		}
		s.described.Input = bound.Described
		return nil
	})}
}

// Of gives a player's input for this tick. It is the zero value while the input is Neutral. An input
// that does not fit the type never reaches a game.
func (in *Input[T]) Of(player game.Player) T { return in.From(player.Input) }

// From is Of for the bytes alone.
func (in *Input[T]) From(input []byte) (value T) {
	if len(input) > 0 {
		value, _ = in.bound.ReadPacked(input)
	}
	return value
}

// Encode gives the bytes of an input for client.SetInput, or a test. Values are clamped.
func (in *Input[T]) Encode(value T) []byte { return in.bound.AppendPacked(nil, &value) }
