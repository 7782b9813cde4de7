// Package reliable is the envelope protocol that the server and the Go client share: acknowledgements,
// round-trip times, reliable messages, loss repair, the byte budget and the heartbeat.
//
// Its types are state machines without goroutines, clocks or sockets. Every `now` is the time since
// an origin of the caller's choice. A [Conn] lasts as long as one link; an [Outbox] and an [Inbox]
// outlive links.
package reliable

import (
	"errors"
	"math"
	"time"
)

// The constants of the wire format. Both ends must agree on them, so they are not settings.
const (
	// Version is what hello and resume carry.
	Version = 1
	// MaxEnvelope is what a receiver decodes. It is 50 bytes less than a link carries
	// (transport.MaxPayload), so a transport with a longer header needs no change up here.
	MaxEnvelope = 1120
	// FragmentSize is the length of every piece of a message or snapshot but the last. It leaves
	// room in an envelope for its header and an input report.
	FragmentSize = 1000
	// MaxMessage is a game's largest payload, plus room for Rally to wrap it.
	MaxMessage = 65 << 10
	// WindowMessages and WindowBytes bound how far a sender runs ahead of its peer's position.
	WindowMessages = 512
	WindowBytes    = 256 << 10
)

// Never is the deadline of a state machine that waits for nothing.
const Never = time.Duration(math.MaxInt64)

// Settings are the tunables of a link.
type Settings struct {
	// MinRTO and MaxRTO bound the retransmission time-out, back-off included.
	MinRTO time.Duration `yaml:"minRTO"`
	MaxRTO time.Duration `yaml:"maxRTO"`
	// MaxTimeouts is how many time-outs of one message kill the link.
	MaxTimeouts int `yaml:"maxTimeouts"`
	// AckDelay is how long an acknowledgement waits for a packet to ride in.
	AckDelay time.Duration `yaml:"ackDelay"`
	// Heartbeat is how long an idle link stays quiet. MissedHeartbeats periods of silence kill it.
	Heartbeat        time.Duration `yaml:"heartbeat"`
	MissedHeartbeats int           `yaml:"missedHeartbeats"`

	// ResidualLoss is the share of messages that repeats may leave to a resend.
	ResidualLoss float64 `yaml:"residualLoss"`
	// MaxCopies bounds how many packets in a row carry one message.
	MaxCopies int `yaml:"maxCopies"`
	// RepeatWait is how long a repeat waits for a packet to ride in.
	RepeatWait time.Duration `yaml:"repeatWait"`

	// MinRate and MaxRate bound the byte budget, in bytes a second.
	MinRate int `yaml:"minRate"`
	MaxRate int `yaml:"maxRate"`
	// QueueDelay is the growth in round-trip time at which the budget shrinks.
	QueueDelay time.Duration `yaml:"queueDelay"`
}

// DefaultSettings suit a game that ticks 60 times a second.
func DefaultSettings() Settings {
	return Settings{
		MinRTO:           200 * time.Millisecond,
		MaxRTO:           2 * time.Second,
		MaxTimeouts:      10,
		AckDelay:         20 * time.Millisecond,
		Heartbeat:        2 * time.Second,
		MissedHeartbeats: 3,
		ResidualLoss:     0.0005,
		MaxCopies:        6,
		RepeatWait:       16 * time.Millisecond,
		MinRate:          4 << 10,
		MaxRate:          2 << 20,
		QueueDelay:       60 * time.Millisecond,
	}
}

// Validate names the first setting that makes no sense.
func (s *Settings) Validate() error {
	switch {
	case s.MinRTO < time.Millisecond || s.MaxRTO < s.MinRTO || s.MaxRTO > time.Minute:
		return errors.New("minRTO and maxRTO must be in order, from 1ms to 1m")
	case s.MaxTimeouts < 1 || s.MaxTimeouts > 1000:
		return errors.New("maxTimeouts must be from 1 to 1000")
	case s.AckDelay < 0 || s.AckDelay >= s.MinRTO:
		return errors.New("ackDelay must be from 0 to less than minRTO")
	case s.Heartbeat < time.Millisecond || s.MissedHeartbeats < 2:
		return errors.New("heartbeat must be 1ms or more, and missedHeartbeats 2 or more")
	case !(s.ResidualLoss > 0 && s.ResidualLoss <= 1):
		return errors.New("residualLoss must be above 0 and at most 1")
	case s.MaxCopies < 1 || s.MaxCopies > 64:
		return errors.New("maxCopies must be from 1 to 64")
	case s.MinRate < MaxEnvelope || s.MaxRate < s.MinRate:
		return errors.New("minRate and maxRate must be in order, and 1120 or more")
	case s.RepeatWait < 0 || s.QueueDelay <= 0:
		return errors.New("repeatWait must be 0 or more, and queueDelay above 0")
	}
	return nil
}

// Fragments is the number of pieces that a payload of this size travels in.
func Fragments(size int) int {
	return max(1, (size+FragmentSize-1)/FragmentSize)
}

// Fragment is one of those pieces.
func Fragment(payload []byte, index int) []byte {
	return payload[index*FragmentSize : min(len(payload), (index+1)*FragmentSize)]
}
