package machine

import (
	"errors"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/refusal"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// LinkID names one link, from its dial to its end. None is used twice.
type LinkID uint64

// Target is an endpoint, and which of its addresses to use.
type Target struct {
	Endpoint token.Endpoint
	Kind     transport.Kind
}

// Address is empty if the endpoint has none of this kind.
func (t Target) Address() string {
	if t.Kind == transport.WebSocket {
		return t.Endpoint.WS
	}
	return t.Endpoint.UDP
}

func (t Target) same(other Target) bool {
	return t.Kind == other.Kind && t.Address() == other.Address()
}

// Network makes links for a Machine. Its methods must not block, nor call the Machine.
type Network interface {
	// Dial starts a handshake from a fresh socket. Machine.Opened or Machine.Lost follows.
	Dial(LinkID, Target)
	// Send must not keep the envelope.
	Send(id LinkID, envelope []byte)
	// Close ends a link or its dial. It is called once for each Dial, also after Machine.Lost.
	Close(LinkID)
}

// App is told what happens, in order. Its methods must not call the Machine, and may keep their arguments.
type App interface {
	// Busy holds back reliable messages until Machine.Deliver is called.
	Busy() bool
	Status(Status)
	Event(tick uint64, payload []byte)
	Rejected(command uint64)
	Resync()
	Round(number int)
	Snapshot(epoch, tick uint64, entities []snapshot.Entity)
	Level(quality.Level, quality.Reading)
	Frame(*wirev1.Frame)
	Checkpoint(*wirev1.LockstepCheckpoint)
}

// State is where a client stands with its match.
type State uint8

// The states. Failed and Closed are final.
const (
	Idle State = iota
	Connecting
	Connected
	Reconnecting
	Failed
	Closed
)

// Status is a change of state, or a further attempt.
type Status struct {
	State   State
	Attempt int
	Resumed bool
	Reason  string
	Err     error
	// Result is the game's, if the match has ended and it was small enough to be sent.
	Result []byte
}

// Stats are totals over all links.
type Stats struct {
	Resumes, Resyncs, HashMismatches    uint64
	InputsSent, InputsMissed, Snapshots uint64
	// Dropped counts envelopes that were malformed or repeated.
	Dropped uint64
}

// Why a client fails.
var (
	ErrBadToken     = refusal.ErrBadToken
	ErrWrongVersion = refusal.ErrWrongVersion
	ErrMatchOver    = refusal.ErrMatchOver
	ErrExpired      = refusal.ErrExpired
	ErrSeatGone     = refusal.ErrSeatGone
	ErrReplaced     = refusal.ErrReplaced
	ErrFull         = refusal.ErrFull
	ErrUnreachable  = errors.New("the match cannot be reached")
)

// Why an input or a command is refused.
var (
	ErrTooLarge  = errors.New("too large")
	ErrBacklog   = errors.New("too many commands are waiting for the server")
	ErrSpectator = errors.New("a spectator cannot play")
	ErrClosed    = errors.New("the client is closed")
)

var refusals = map[wirev1.CloseReason]error{
	wirev1.CloseReason_CLOSE_REASON_BAD_TOKEN:     ErrBadToken,
	wirev1.CloseReason_CLOSE_REASON_TOKEN_EXPIRED: ErrExpired,
	wirev1.CloseReason_CLOSE_REASON_SEAT_GONE:     ErrSeatGone,
	wirev1.CloseReason_CLOSE_REASON_REPLACED:      ErrReplaced,
	wirev1.CloseReason_CLOSE_REASON_MATCH_OVER:    ErrMatchOver,
	wirev1.CloseReason_CLOSE_REASON_WRONG_VERSION: ErrWrongVersion,
	wirev1.CloseReason_CLOSE_REASON_FULL:          ErrFull,
}

// never is a deadline that does not come.
const never = reliable.Never
