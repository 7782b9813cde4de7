package game

import "encoding/json"

// Seat numbers a place in a match, from 0. A seat that was left may go to another player.
type Seat int

// SeatData is the JSON object that the studio's backend gave with a seat, such as a name and a
// loadout. No client can set it. It is empty if there was none.
type SeatData string

// Decode is [json.Unmarshal]. Empty data leaves the value as it is.
func (d SeatData) Decode(value any) error {
	if d == "" {
		return nil
	}
	return json.Unmarshal([]byte(d), value)
}

// Name is the data's "name", which the backend or the identity provider vouches for. Without one it is
// what the player told the lobby, which anyone could have typed, or else empty.
func (d SeatData) Name() (name string, trusted bool) {
	var data struct {
		Name      string
		Untrusted struct{ Name string }
	}
	_ = d.Decode(&data) // A name of another type is none.
	if data.Name != "" {
		return data.Name, true
	}
	return data.Untrusted.Name, false
}

// Player is a seat's holder during one tick.
type Player struct {
	Seat      Seat
	ID        string
	Team      int
	Connected bool
	Data      SeatData
	// Input is empty when Source is Neutral.
	Input  []byte
	Source InputSource
	// Saw is the tick that was on the player's screen when Input was made. It is at most
	// MaxRewind ago, whatever the client reports. Judge a shot against where things were then.
	Saw uint64
}

// InputSource tells how a tick came by a player's input.
type InputSource uint8

const (
	// Neutral means that no input has come for a while.
	Neutral InputSource = iota
	// Fresh means that the player made the input for this tick.
	Fresh
	// Held means that this tick's input is missing, and the last one stands in.
	Held
)

// Change is a player coming or going.
type Change struct {
	Kind     ChangeKind
	Seat     Seat
	PlayerID string
	Team     int
	Data     SeatData
	// Cause is set when Kind is Left.
	Cause LeaveCause
}

// ChangeKind tells what happened to a player.
type ChangeKind uint8

const (
	// Joined is a player's first arrival.
	Joined ChangeKind = iota + 1
	// Dropped means that the link is gone. The seat is held for a while.
	Dropped
	// Returned follows Dropped.
	Returned
	// Left is final.
	Left
)

// LeaveCause tells why a player left.
type LeaveCause uint8

const (
	// Quit means that the player's client gave the seat up.
	Quit LeaveCause = iota + 1
	// TimedOut means that the player stayed away for longer than the seat is held.
	TimedOut
	// Removed means that the game or the API took the seat away, or that Rally did, because what
	// the player sent kept making the game panic.
	Removed
)

func (c LeaveCause) String() string {
	if names := [...]string{"unknown", "quit", "timed_out", "removed"}; int(c) < len(names) {
		return names[c]
	}
	return "unknown"
}
