package owner

import (
	"errors"
	"time"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Status is a match as the API shows it.
type Status struct {
	Tick  uint64
	Begun bool
	Seats []SeatStatus
	// Locked tells that the match takes no more players. Labels is only to be read.
	Locked bool
	Labels map[string]string
	// Removed has the last players whose seats were taken away on this node, oldest first.
	Removed []string
	// Resting tells that the match is asleep, with nobody connected and nothing under way. So it needs
	// no node until a claim or an API call comes, or WakeAt, which is zero for never.
	Resting bool
	WakeAt  time.Time
	// Ending is set once the end has committed.
	Ending *logv1.Ending
}

// SeatStatus is one seat that is taken.
type SeatStatus struct {
	Grant     *logv1.Grant
	Connected bool
	Link      LinkQuality
}

// LinkQuality is the latest measurement of a player's link.
type LinkQuality struct {
	Transport   string
	RTT, Jitter time.Duration
	Loss        float64
	Level       wirev1.Level
}

// What an owner refuses the API's changes with.
var (
	ErrEnded     = errors.New("the match has ended")
	ErrFull      = errors.New("the match has too few open seats")
	ErrLocked    = errors.New("the game has locked the match")
	ErrSeated    = errors.New("the player already has a seat in the match")
	ErrNoSeat    = errors.New("the player has no seat in the match")
	ErrKeyReused = errors.New("the key was used for another request")
	ErrBusy      = errors.New("the match has too many calls waiting")
)
