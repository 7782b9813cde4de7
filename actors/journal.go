package actors

import (
	"errors"
	"time"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Journal takes what must outlive a match's owner. Its methods are called one at a time, must
// not block, and may call the Match's methods that take no context.
type Journal interface {
	// Append takes the encoded log entry of the next tick, and must copy it. It owes the match a
	// Commit, at once if there is no standby. Something waits on the commit of an urgent entry.
	Append(tick uint64, entry []byte, urgent bool)
	// Checkpoint takes the state after a tick whose entry was appended, or that the match began
	// from. It may keep the bytes, but not change them.
	Checkpoint(tick uint64, checkpoint []byte)
	// SeatsChanged follows a committed tick that granted or freed seats, in which a
	// player came or went, or in which the game began.
	SeatsChanged()
	// Ended is called once, when the last tick has committed or the game has hung. The match stays
	// for some seconds to hand its clients what they lack, and then closes itself.
	Ended(tick uint64, ending *logv1.Ending)
}

// Recording takes one owner's stretch of a match's log, for a replay. It gets a checkpoint, then
// each later entry once that has committed. Its methods must not block, nor keep the bytes.
type Recording interface {
	Checkpoint(tick uint64, checkpoint []byte)
	Entry(tick uint64, entry []byte)
	Close()
}

// Spec says how to build a match: from Start, or else from Checkpoint and the Entries after it.
type Spec struct {
	Start      *logv1.Start
	Checkpoint []byte
	Entries    [][]byte
	Epoch      uint64
	Journal    Journal
}

// Status is a match as the API shows it.
type Status struct {
	Tick     uint64
	Round    int
	Begun    bool
	MaxSeats int
	Seats    []SeatStatus
	// Spectators counts those connected.
	Spectators int
	// Ending is set once the match has ended.
	Ending *logv1.Ending
}

// SeatStatus is one seat that is taken.
type SeatStatus struct {
	Grant     *logv1.Grant
	Joined    bool
	Connected bool
	Link      LinkStatus
}

// LinkStatus is the latest measure of a player's link.
type LinkStatus struct {
	Transport   string
	RTT, Jitter time.Duration
	Loss        float64
	Level       wirev1.Level
}

// What a Host or a Match refuses with.
var (
	ErrUnknownGame = errors.New("no such game")
	// ErrRefused wraps the reason why a game would not start or load a match.
	ErrRefused = errors.New("the game refused the match")
	ErrEnded   = errors.New("the match has ended")
	// ErrClosed means that the match has left this node. What was asked may or may not hold.
	ErrClosed    = errors.New("the match is no longer on this node")
	ErrFull      = errors.New("the match has too few open seats")
	ErrSeated    = errors.New("the player already has a seat in the match")
	ErrNoSeat    = errors.New("the player has no seat in the match")
	ErrKeyReused = errors.New("the key was used for another request")
	// ErrBusy means that too many calls are waiting for the match's next commit.
	ErrBusy = errors.New("the match has too many calls waiting")
)
