package game

import "context"

// Service answers the calls that a game makes with Tick.Call. It runs outside the simulation and
// may block until ctx ends. A call that fails, or whose node dies, is made again with the same
// Request.Key, by which the far side can tell a repeat.
type Service func(ctx context.Context, request Request) ([]byte, error)

// Request is one call to a Service.
type Request struct {
	// Key is unique to the call across all matches, and the same on every attempt.
	Key     string
	MatchID string
	Payload []byte
}

// CallID ties an Answer to its Tick.Call.
type CallID uint64

// Answer is the outcome of a call to a Service.
type Answer struct {
	Call CallID
	// Service and Request are what Tick.Call was given, so a game needs no table of its open calls.
	Service string
	Request []byte
	Payload []byte
	// Failure is empty on success, and otherwise says why the last attempt failed.
	Failure string
}

// Permanent marks an error from a Service as final, such as a card that was declined. The call is
// not made again, and the error's text is the Answer's Failure.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &PermanentError{Err: err}
}

// PermanentError is what Permanent returns.
type PermanentError struct{ Err error }

func (e *PermanentError) Error() string { return e.Err.Error() }
func (e *PermanentError) Unwrap() error { return e.Err }
