package sim

import (
	"fmt"
	"runtime/debug"
	"slices"
	"time"
)

// Fault is a panic in a game. A Sim that met one, or any other error in a step, is of no use until
// it is rewound to a checkpoint.
type Fault struct {
	Reason string
	Stack  []byte
	// InClose tells that the tick would run with its entry's SkipClose set.
	InClose bool
}

func (f *Fault) Error() string { return "the game panicked: " + f.Reason }

// catchPanic is deferred around game code.
func catchPanic(err *error) {
	if reason := recover(); reason != nil {
		*err = &Fault{Reason: fmt.Sprint(reason), Stack: debug.Stack()}
	}
}

// This many faults within the window end a match, or cost the player who caused them the seat.
const (
	maxFaults   = 3
	faultWindow = 10 * time.Second
)

// Faults are the times of the recent ones that had one cause.
type Faults []time.Duration

// Add notes a fault, and reports whether that is one too many.
func (f *Faults) Add(now time.Duration) (tooMany bool) {
	*f = append(slices.DeleteFunc(*f, func(at time.Duration) bool { return now-at > faultWindow }), now)
	return len(*f) >= maxFaults
}
