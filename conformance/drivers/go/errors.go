package main

import (
	"context"
	"errors"
	"log"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
)

var errNoSeat = errors.New("the lobby holds no seat")

// errorNames is in order, since a request of a client that has failed has both errors.
var errorNames = []struct {
	err  error
	name string
}{
	{client.ErrClosed, "closed"}, {client.ErrRejected, "rejected"}, {client.ErrReplyLost, "lost"},
	{client.ErrBadToken, "badToken"}, {client.ErrExpired, "expired"}, {client.ErrSeatGone, "seatGone"},
	{client.ErrReplaced, "replaced"}, {client.ErrMatchOver, "matchOver"}, {client.ErrWrongVersion, "wrongVersion"},
	{client.ErrFull, "full"}, {client.ErrCannotWake, "cannotWake"}, {client.ErrUnreachable, "unreachable"},
	{context.Canceled, "aborted"}, {errNoSeat, "notFound"},
}

func errorName(err error) string {
	for _, known := range errorNames {
		if errors.Is(err, known.err) {
			return known.name
		}
	}
	switch connect.CodeOf(err) {
	case connect.CodeNotFound:
		return "notFound"
	case connect.CodeResourceExhausted:
		return "full"
	default:
		log.Print(err)
		return "unknown"
	}
}
