// Package session is the server's side of the envelope protocol, as two state machines. A
// [Connection] serves one link and is disposable. A [Channel] serves one seat: it decides which link
// holds it, and puts that link's commands in order.
//
// Neither has a goroutine, clock or socket. Each acts through a port, whose methods must not call
// back into it. What must survive them, the match keeps: the session's id, its command position and
// the messages that its client has not confirmed.
package session

import (
	"errors"
	"fmt"
	"time"

	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/telemetry"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Settings are the tunables of the server's end of a link.
type Settings struct {
	Link    reliable.Settings `yaml:"link"`
	Quality quality.Settings  `yaml:"quality"`
	// PacketRate is the packets a second that a client may send, and the most at once.
	PacketRate int `yaml:"packetRate"`
	// ClaimTimeout is how long a link may last without holding a seat.
	ClaimTimeout time.Duration `yaml:"claimTimeout"`
	// Linger is how long a close or redirect is repeated to a client that does not acknowledge it.
	Linger time.Duration `yaml:"linger"`
}

// DefaultSettings returns the defaults.
func DefaultSettings() Settings {
	return Settings{
		Link: reliable.DefaultSettings(), Quality: quality.DefaultSettings(),
		PacketRate: 240, ClaimTimeout: 10 * time.Second, Linger: time.Second,
	}
}

// Validate names the first setting that makes no sense.
func (s *Settings) Validate() error {
	if err := s.Link.Validate(); err != nil {
		return fmt.Errorf("link: %w", err)
	}
	if err := s.Quality.Validate(); err != nil {
		return fmt.Errorf("quality: %w", err)
	}
	if s.PacketRate < 1 || s.ClaimTimeout <= 0 || s.Linger < 0 {
		return errors.New("packetRate and claimTimeout must be above 0, and linger 0 or more")
	}
	return nil
}

// Claim is a hello or a resume.
type Claim struct {
	Session, Generation uint64
	Resume              bool
	// Position and FirstPending are those of a resume.
	Position, FirstPending uint64
	// Expired marks a resume whose token is too old to begin a session with.
	Expired bool
	// Features are those that both ends know, and SchemaHash that of the schema which the client has.
	Features   reliable.Features
	SchemaHash uint32
}

// Batch is the reliable messages of one envelope, which is not acknowledged until they are kept.
type Batch struct {
	Seq      uint64
	At       time.Duration
	Messages []*wirev1.Message
}

var (
	dropRate           = telemetry.NewDropReason("rate_limit")
	dropOversized      = telemetry.NewDropReason("oversized_envelope")
	dropMalformed      = telemetry.NewDropReason("malformed_envelope")
	dropRepeat         = telemetry.NewDropReason("repeated_envelope")
	dropBadAck         = telemetry.NewDropReason("impossible_ack")
	dropBadClaim       = telemetry.NewDropReason("malformed_claim")
	dropNoSeat         = telemetry.NewDropReason("link_without_seat")
	dropBadMessage     = telemetry.NewDropReason("malformed_message")
	dropMessageWindow  = telemetry.NewDropReason("message_beyond_window")
	dropBadInput       = telemetry.NewDropReason("malformed_input")
	dropOldRound       = telemetry.NewDropReason("input_earlier_round")
	dropSpectatorInput = telemetry.NewDropReason("spectator_input")
	dropNarrowPath     = telemetry.NewDropReason("path_too_narrow")
	dropSnapshot       = telemetry.NewDropReason("snapshot_over_budget")
)
