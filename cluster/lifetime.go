package cluster

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Lifetime has the times that a request or a queue gives a match. Those that are nil stay the game's.
type Lifetime struct {
	SeatHold  *time.Duration `yaml:"seatHold"`
	SeatClaim *time.Duration `yaml:"seatClaim"`
	KeepEmpty *time.Duration `yaml:"keepEmpty"`
	ParkFor   *time.Duration `yaml:"parkFor"`
}

// Validate names the first time that is out of range.
func (l Lifetime) Validate() error {
	check := func(name string, d *time.Duration, least time.Duration) error {
		if d != nil && (*d < least || *d > game.MaxLifetime) {
			return fmt.Errorf("%s: must be from %gs to %.0fs, which is ten years", name, least.Seconds(), game.MaxLifetime.Seconds())
		}
		return nil
	}
	// In the log, a seat's time of zero stands for the node's.
	return cmp.Or(check("seatHold", l.SeatHold, time.Millisecond), check("seatClaim", l.SeatClaim, time.Millisecond),
		check("keepEmpty", l.KeepEmpty, 0), check("parkFor", l.ParkFor, 0))
}

// Message is nil if no time is given.
func (l Lifetime) Message() *logv1.Lifetime {
	if l == (Lifetime{}) {
		return nil
	}
	ms := func(d *time.Duration) *uint64 {
		if d == nil {
			return nil
		}
		return new(uint64(d.Milliseconds()))
	}
	return &logv1.Lifetime{SeatHoldMs: ms(l.SeatHold), SeatClaimMs: ms(l.SeatClaim), KeepEmptyMs: ms(l.KeepEmpty), ParkForMs: ms(l.ParkFor)}
}
