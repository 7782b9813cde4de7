package client

import "github.com/rally/rally/client/internal/machine"

// Why a client fails, from Join or Next. Test for them with errors.Is. All are final.
var (
	// ErrBadToken means that the token is damaged, or from another cluster.
	ErrBadToken = machine.ErrBadToken
	// ErrExpired means that the token is too old to join with. FindPlayer gives a new one.
	ErrExpired = machine.ErrExpired
	// ErrSeatGone means that the player left, was removed, or stayed away too long.
	ErrSeatGone = machine.ErrSeatGone
	// ErrReplaced means that another client joined with a token for the same seat.
	ErrReplaced = machine.ErrReplaced
	// ErrMatchOver means that the match ended while this client was not connected.
	ErrMatchOver = machine.ErrMatchOver
	// ErrWrongVersion means that the server speaks another version of the protocol.
	ErrWrongVersion = machine.ErrWrongVersion
	// ErrFull means that the match takes no more spectators.
	ErrFull = machine.ErrFull
	// ErrUnreachable means that the client ran out of time or attempts.
	ErrUnreachable = machine.ErrUnreachable
)

// Why SetInput or Send refuses. The client carries on.
var (
	// ErrTooLarge means an input over game.MaxInput, or a command over game.MaxMessage.
	ErrTooLarge = machine.ErrTooLarge
	// ErrBacklog means that 8,192 commands, or 4 MiB of them, are waiting for the server.
	ErrBacklog = machine.ErrBacklog
	// ErrSpectator means that the token has no seat.
	ErrSpectator = machine.ErrSpectator
	// ErrClosed means that the client is Closed or Failed.
	ErrClosed = machine.ErrClosed
)
