package sim

import (
	"fmt"
	"runtime/debug"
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
