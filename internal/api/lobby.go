package api

import (
	"context"
	"time"

	"connectrpc.com/connect"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// The lobby is a front on this API. It shares these, so that both give the same tokens and errors.

// SeatToken is a new token for a seat.
func (s *Server) SeatToken(match *storev1.Match, seat *storev1.Seat) string {
	return s.seatTokens(match.GetId(), s.terms(match, time.Now()), seat)[0].GetToken()
}

// CheckTicket names the first field of a request that is out of its limits.
func CheckTicket(request *rallyv1.CreateTicketRequest) error { return checkTicket(request) }

// Coded gives an error of the cluster, the store or the matchmaker its code.
func Coded(ctx context.Context, err error) *connect.Error { return withCode(ctx, err) }

// StrictJSON has a handler refuse unknown fields by name, and write zero values.
func StrictJSON() connect.HandlerOption {
	return connect.WithHandlerOptions(connect.WithCodec(strictJSON("json")), connect.WithCodec(strictJSON("json; charset=utf-8")))
}
