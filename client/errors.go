package client

import (
	"errors"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/client/internal/play"
	"github.com/rally/rally/internal/transport/refusal"
)

// Why a client fails, from Join or Next. Test for them with errors.Is. All are final.
var (
	// ErrBadToken means that the token is damaged, or from another cluster.
	ErrBadToken = refusal.ErrBadToken
	// ErrExpired means that the token is too old to join with. FindPlayer gives a new one.
	ErrExpired = refusal.ErrExpired
	// ErrSeatGone means that the player left, was removed, or stayed away too long.
	ErrSeatGone = refusal.ErrSeatGone
	// ErrReplaced means that another client joined with a token for the same seat.
	ErrReplaced = refusal.ErrReplaced
	// ErrMatchOver means that the match ended while this client was not connected.
	ErrMatchOver = refusal.ErrMatchOver
	// ErrWrongVersion means that the server speaks another version of the protocol.
	ErrWrongVersion = refusal.ErrWrongVersion
	// ErrFull means that the match takes no more spectators.
	ErrFull = refusal.ErrFull
	// ErrCannotWake means that the match is parked, and its checkpoint is damaged or loads on no node. The
	// match is kept, so a later Join may work.
	ErrCannotWake = refusal.ErrCannotWake
	// ErrUnreachable means that the client ran out of time or attempts.
	ErrUnreachable = link.ErrUnreachable
)

// Why SetInput or Send refuses. The client carries on.
var (
	// ErrTooLarge means an input over game.MaxInput, or a command over game.MaxMessage.
	ErrTooLarge = play.ErrTooLarge
	// ErrBacklog means that 8,192 commands, or 4 MiB of them, are waiting for the server.
	ErrBacklog = play.ErrBacklog
	// ErrSpectator means that the token has no seat.
	ErrSpectator = play.ErrSpectator
	// ErrClosed means that the client is Closed or Failed.
	ErrClosed = play.ErrClosed
)

var errNoWebTransport = errors.New(`to use WebTransport, add: import _ "github.com/rally/rally/client/webtransport"`)
