package typed

import (
	"errors"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/schema/bind"
)

// message is what commands and events share. Their bytes mean the same to every version of a game.
type message[T any] struct{ bound *bind.Type[T] }

// Encode gives the payload for a value, or names the field that is out of its range.
func (m message[T]) Encode(value T) ([]byte, error) { return m.bound.Tagged(&value) }

// From reads a payload, and reports false if it is of another type.
func (m message[T]) From(payload []byte) (T, bool) { return m.bound.ReadTagged(payload) }

// Command is a type of reliable message from a player. Once a game declares any, a command that fits
// none of them is rejected, and never reaches the game.
type Command[T any] struct{ message[T] }

// NewCommand declares a type of command.
func NewCommand[T any](s *Schema) *Command[T] {
	return &Command[T]{message[T]{declare(s, func(bound *bind.Type[T]) error {
		s.described.Commands = append(s.described.Commands, bound.Described)
		return nil
	})}}
}

// Request is a type of command whose sender awaits an answer of type A, or [game.Tick.Refuse].
type Request[Q, A any] struct {
	Command[Q]
	answer message[A]
}

// NewRequest declares a type of request. For an answer that says nothing, use [Done].
func NewRequest[Q, A any](s *Schema) *Request[Q, A] {
	r := &Request[Q, A]{Command: *NewCommand[Q](s)}
	r.answer.bound = declare(s, func(bound *bind.Type[A]) error {
		if r.bound != nil {
			r.bound.Described.Reply = bound.Described
		}
		return nil
	})
	return r
}

// Done is an answer that says only that a request was granted.
type Done struct{}

// Reply answers a request, in its own step or a later one. If a value is out of its range, it logs that and
// refuses the request, so that the client is not left waiting.
func (r *Request[Q, A]) Reply(tick game.Tick, to game.CommandID, answer A) error {
	payload, err := r.answer.Encode(answer)
	if err != nil {
		tick.Log().Error("a reply was not sent", "error", err)
		return errors.Join(err, tick.Refuse(to, "the game could not send its reply"))
	}
	return tick.Reply(to, payload)
}

// Answer reads the payload of a reply.
func (r *Request[Q, A]) Answer(payload []byte) (A, bool) { return r.answer.From(payload) }

// Event is a type of reliable message from the game.
type Event[T any] struct{ message[T] }

// NewEvent declares a type of event.
func NewEvent[T any](s *Schema) *Event[T] {
	return &Event[T]{message[T]{declare(s, func(bound *bind.Type[T]) error {
		s.described.Events = append(s.described.Events, bound.Described)
		return nil
	})}}
}

// Emit sends an event. If a value is out of its range, it sends nothing, and logs an error that names the field.
func (e *Event[T]) Emit(tick game.Tick, to game.Audience, value T) error {
	payload, err := e.Encode(value)
	if err != nil {
		tick.Log().Error("an event was not sent", "error", err)
		return err
	}
	return tick.Emit(to, payload)
}
