package client

import (
	"cmp"
	"slices"
	"time"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Update is something that happened: a [Status], [Event], [*Snapshot], [Resync], [Round],
// [Rejected], [Reply], [Quality], [Frame] or [Checkpoint]. Later releases may add kinds, so ignore the
// ones that you do not know.
type Update interface{ update() }

// State is where a client stands with its match.
type State uint8

// The states of a client. Failed and Closed are final.
const (
	Idle State = iota
	Connecting
	Connected
	Reconnecting
	Failed
	Closed
)

func (s State) String() string {
	return nameOf(s, "idle", "connecting", "connected", "reconnecting", "failed", "closed")
}

// Status reports a change of state, or a further attempt to connect.
type Status struct {
	State State
	// Attempt counts the tries since the client was last connected, from 1.
	Attempt int
	// Resumed marks a return to Connected. Every missed event follows, or else a Resync.
	Resumed bool
	// Reason says in words what caused the change. When the match ends it is the result's reason,
	// such as "finished".
	Reason string
	// Err is set when State is Failed.
	Err error
	// Result is the game's JSON result, once the match has ended.
	Result []byte
	// EndReason is why the match ended, such as "finished" or "lost". It is also set beside
	// [ErrMatchOver], if the cluster still has the result.
	EndReason string
}

// Event is a reliable message from the game. Each comes once, in order.
type Event struct {
	Tick    uint64
	Payload []byte
}

// Resync says that events were missed for good, because the client stayed away too long or
// started again with only its token. Rebuild from the next snapshot whatever they would have told.
type Resync struct{}

// Round says that a round has begun. The first comes when the game starts.
type Round struct {
	Number int
}

// Rejected says that a command had no effect, because the game panicked on it, or it does not fit the
// game's schema.
type Rejected struct {
	// Command is the number that Send returned, or 0 for an input.
	Command uint64
}

// Snapshot is all that this client may see at one tick. It never changes, so it is safe to keep.
// Do not write to it.
type Snapshot struct {
	// Epoch rises when the match moves to another node, which may take Tick back a little.
	Epoch, Tick uint64
	Received    time.Time
	// Entities are sorted by ID.
	Entities []Entity
}

// Entity is one thing that the game put in its view.
type Entity struct {
	ID   uint32
	Data []byte
}

// Find returns the data of an entity.
func (s *Snapshot) Find(id uint32) (data []byte, ok bool) {
	i, ok := slices.BinarySearchFunc(s.Entities, id, func(e Entity, id uint32) int { return cmp.Compare(e.ID, id) })
	if !ok {
		return nil, false
	}
	return s.Entities[i].Data, true
}

// Level grades a link.
type Level uint8

// The levels of a link. Cut effects from Fair down, and warn the player at Bad.
const (
	Good Level = iota
	Fair
	Poor
	Bad
)

func (l Level) String() string { return nameOf(l, "good", "fair", "poor", "bad") }

// Quality describes the link over the last three seconds. As an Update, it reports a new Level.
type Quality struct {
	Level       Level
	RTT, Jitter time.Duration
	// Loss is the share of packets lost, from 0 to 1.
	Loss float64
}

// Frame is one sealed tick of a lockstep match. Give it to [Lockstep.Apply].
type Frame struct {
	Tick  uint64
	frame *wirev1.Frame
}

// Checkpoint is the whole state of a lockstep match, sent to a client that is new, far behind or
// out of sync. Give it to [Lockstep.Apply].
type Checkpoint struct {
	Tick       uint64
	checkpoint *wirev1.LockstepCheckpoint
}

func (Status) update()     {}
func (Event) update()      {}
func (Resync) update()     {}
func (Round) update()      {}
func (Rejected) update()   {}
func (*Snapshot) update()  {}
func (Quality) update()    {}
func (Frame) update()      {}
func (Checkpoint) update() {}

func nameOf[T ~uint8](value T, names ...string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return "unknown"
}
