package actors

import (
	"errors"
	"fmt"

	"github.com/rally/rally/actors/internal/owner"
)

type (
	// Status is a match as the API shows it.
	Status = owner.Status
	// SeatStatus is one seat that is taken.
	SeatStatus = owner.SeatStatus
	// LinkQuality is the latest measurement of a player's link.
	LinkQuality = owner.LinkQuality
)

// What a Host or a Match refuses with.
var (
	ErrUnknownGame = errors.New("no such game")
	// ErrRefused wraps the reason why a game would not start or load a match.
	ErrRefused = errors.New("the game refused the match")
	// ErrAborted is ErrRefused from a game that hung, or took its goroutine down.
	ErrAborted = fmt.Errorf("%w", ErrRefused)
	// ErrClosed means that the match has left this node. What was asked may or may not hold.
	ErrClosed    = errors.New("the match is no longer on this node")
	ErrEnded     = owner.ErrEnded
	ErrFull      = owner.ErrFull
	ErrLocked    = owner.ErrLocked
	ErrSeated    = owner.ErrSeated
	ErrNoSeat    = owner.ErrNoSeat
	ErrKeyReused = owner.ErrKeyReused
	// ErrBusy means that too many calls are waiting for the match's next tick.
	ErrBusy = owner.ErrBusy
)
