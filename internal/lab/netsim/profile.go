// Package netsim imitates a bad network, from a seed.
//
// A Path is one direction as a plain state machine, for tests that keep their own time. A Pipe is a
// pair of sockets in memory on the clock of package time, which testing/synctest makes virtual.
// Package proxy does the same to real sockets.
package netsim

import (
	"errors"
	"time"
)

// Profile describes one direction of a network. The zero value is a perfect one.
type Profile struct {
	// Delay is the least time that a packet takes.
	Delay time.Duration
	// Jitter adds up to this much, uniformly. It reorders packets that are sent closer together.
	Jitter time.Duration
	// Loss is the share of packets lost, from 0 to 1.
	Loss float64
	// Burst is the mean length of a run of losses (Gilbert-Elliott). Up to 1, losses are independent.
	Burst float64
	// Duplicate is the share of packets that arrive twice.
	Duplicate float64
	// Reorder is the share of packets that are held back by up to ReorderDelay (zero means 50 ms).
	Reorder      float64
	ReorderDelay time.Duration
	// Rate caps the bytes a second, counting HeaderBytes for each packet. Zero means no cap.
	Rate int
	// Queue is the longest wait for a capped link, beyond which packets are dropped. Zero means 1 s.
	Queue time.Duration
	// MaxPayload drops datagrams that are longer, as a tunnel may. Zero means no limit.
	MaxPayload int
}

// HeaderBytes is what IPv4 and UDP add to a packet.
const HeaderBytes = 28

// Validate names the first field that makes no sense.
func (p Profile) Validate() error {
	isShare := func(x float64) bool { return x >= 0 && x <= 1 }
	switch {
	case p.Delay < 0 || p.Jitter < 0 || p.ReorderDelay < 0 || p.Queue < 0:
		return errors.New("delay, jitter and queue must not be negative")
	case !isShare(p.Loss):
		return errors.New("loss must be from 0 to 1")
	case !isShare(p.Duplicate):
		return errors.New("duplicate must be from 0 to 1")
	case !isShare(p.Reorder):
		return errors.New("reorder must be from 0 to 1")
	case !(p.Burst >= 0):
		return errors.New("burst must not be negative")
	case p.Burst > 1 && p.Loss < 1 && p.Loss > p.Burst/(p.Burst+1):
		return errors.New("burst is too short for so much loss")
	case p.Rate < 0 || p.MaxPayload < 0:
		return errors.New("rate and max-payload must not be negative")
	}
	return nil
}
