package cluster

import "errors"

// The ways in which a call can fail. Test for them with errors.Is; the text may say more.
var (
	// ErrUnavailable means that etcd or the owner did not answer. The call may have taken effect.
	ErrUnavailable = errors.New("the cluster is unavailable")
	// ErrNotFound means that no such match or node is known.
	ErrNotFound = errors.New("not found")
	// ErrEnded means that the match is over.
	ErrEnded = errors.New("the match has ended")
	// ErrUnknownGame means that no node has the game, in the version and region asked for.
	ErrUnknownGame = errors.New("no node hosts the game")
	// ErrNoRoom means that every node that has the game is full, overloaded or draining.
	ErrNoRoom = errors.New("no node has room for another match")
	// ErrConflict means that a condition of the rider failed, or the match id was taken.
	ErrConflict = errors.New("a condition of the transaction failed")
	// ErrInvalid means that the game refused the params or the number of seats.
	ErrInvalid = errors.New("the game refused the match")
	// ErrMatchFull means that the match has too few open seats.
	ErrMatchFull = errors.New("the match has too few open seats")
	// ErrKeyReused means that the idempotency key was used for another request.
	ErrKeyReused = errors.New("the key was used for another request")
	// ErrAlreadySeated means that a player has a seat in the match already.
	ErrAlreadySeated = errors.New("the player already has a seat")
	// ErrNoSeat means that the player has no seat in the match.
	ErrNoSeat = errors.New("the player has no seat in the match")
)
