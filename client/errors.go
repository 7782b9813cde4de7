package client

import "github.com/rally/rally/internal/player"

// Why a client fails, from Join or Next. Test for them with errors.Is. All are final.
var (
	// ErrBadToken means that the token is damaged, or from another cluster.
	ErrBadToken = player.ErrBadToken
	// ErrExpired means that the token is too old to join with. FindPlayer gives a new one.
	ErrExpired = player.ErrExpired
	// ErrSeatGone means that the player left, was removed, or stayed away too long.
	ErrSeatGone = player.ErrSeatGone
	// ErrReplaced means that another client joined with a token for the same seat.
	ErrReplaced = player.ErrReplaced
	// ErrMatchOver means that the match ended while this client was not connected.
	ErrMatchOver = player.ErrMatchOver
	// ErrWrongVersion means that the server speaks another version of the protocol.
	ErrWrongVersion = player.ErrWrongVersion
	// ErrFull means that the match takes no more spectators.
	ErrFull = player.ErrFull
	// ErrUnreachable means that the client ran out of time or attempts.
	ErrUnreachable = player.ErrUnreachable
)

// Why SetInput or Send refuses. The client carries on.
var (
	// ErrTooLarge means an input over game.MaxInput, or a command over game.MaxMessage.
	ErrTooLarge = player.ErrTooLarge
	// ErrBacklog means that 8,192 commands, or 4 MiB of them, are waiting for the server.
	ErrBacklog = player.ErrBacklog
	// ErrSpectator means that the token has no seat.
	ErrSpectator = player.ErrSpectator
	// ErrClosed means that the client is Closed or Failed.
	ErrClosed = player.ErrClosed
)
