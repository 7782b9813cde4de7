package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"connectrpc.com/connect"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/matchmaker"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/store/results"
)

// bounds is the interceptor that limits each call, gives its error a code, and counts it.
type bounds struct{ *Server }

func (b bounds) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		limited, cancel := context.WithTimeout(ctx, b.options.Settings.CallTimeout)
		defer cancel()
		response, err := next(limited, request)
		return response, b.conclude(ctx, err)
	}
}

func (b bounds) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		defer b.streams.Add(-1)
		if limit := b.options.Settings.MaxStreams; b.streams.Add(1) > int64(limit) {
			return b.conclude(ctx, failure(connect.CodeResourceExhausted, "this node has its limit of %d open streams", limit))
		}
		limited, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(b.open, cancel)()
		err := next(limited, conn)
		if err != nil && b.open.Err() != nil {
			err = failure(connect.CodeUnavailable, "this node is stopping; call another")
		}
		return b.conclude(ctx, err)
	}
}

func (bounds) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

func (b bounds) conclude(ctx context.Context, err error) error {
	if err == nil {
		b.options.Metrics.APICalls.Inc("ok")
		return nil
	}
	coded := withCode(ctx, err)
	b.options.Metrics.APICalls.Inc(coded.Code().String())
	return coded
}

var codes = []struct {
	err   error
	code  connect.Code
	field string
}{
	{cluster.ErrNotFound, connect.CodeNotFound, ""},
	{cluster.ErrNoSeat, connect.CodeNotFound, "playerId: "},
	{cluster.ErrEnded, connect.CodeFailedPrecondition, ""},
	{cluster.ErrLocked, connect.CodeFailedPrecondition, ""},
	{cluster.ErrNeedsUpgrade, connect.CodeFailedPrecondition, ""},
	{cluster.ErrDamaged, connect.CodeDataLoss, ""},
	{cluster.ErrUnloadable, connect.CodeFailedPrecondition, ""},
	{cluster.ErrUnknownGame, connect.CodeInvalidArgument, "game: "},
	{cluster.ErrInvalid, connect.CodeInvalidArgument, "params: "},
	{cluster.ErrNoRoom, connect.CodeResourceExhausted, ""},
	{cluster.ErrMatchFull, connect.CodeResourceExhausted, ""},
	{cluster.ErrKeyReused, connect.CodeAlreadyExists, "key: "},
	{cluster.ErrAlreadySeated, connect.CodeAlreadyExists, "seats: "},
	{store.ErrNoTicket, connect.CodeNotFound, "ticketId: "},
	{store.ErrAlreadyQueued, connect.CodeAlreadyExists, "players: "},
	{matchmaker.ErrQueueFull, connect.CodeResourceExhausted, ""},
	{results.ErrBadCursor, connect.CodeInvalidArgument, "after: "},
	{results.ErrCursorExpired, connect.CodeOutOfRange, "after: "},
	{results.ErrCursorRestored, connect.CodeOutOfRange, "after: "},
	{store.ErrRestored, connect.CodeUnavailable, "try again: "},
	{store.ErrNewerFormat, connect.CodeUnavailable, "ask a node of the newer release: "},
	{cluster.ErrUnavailable, connect.CodeUnavailable, ""},
}

func withCode(ctx context.Context, err error) *connect.Error {
	if coded, ok := errors.AsType[*connect.Error](err); ok {
		return coded
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return connect.NewError(connect.CodeCanceled, ctx.Err())
	} else if ctx.Err() != nil {
		return connect.NewError(connect.CodeDeadlineExceeded, ctx.Err())
	}
	if _, refused := errors.AsType[*matchmaker.Refusal](err); refused {
		return connect.NewError(connect.CodeInvalidArgument, err)
	}
	for _, known := range codes {
		if errors.Is(err, known.err) {
			return failure(known.code, "%s%s", known.field, err.Error())
		}
	}
	if store.NoSpace(err) {
		return failure(connect.CodeUnavailable, "etcd is full, and stores nothing until its operator frees space: %s", err.Error())
	}
	// What is left is etcd or a peer not answering.
	return failure(connect.CodeUnavailable, "etcd or another node did not answer; try again: %s", err.Error())
}

func failure(code connect.Code, format string, args ...any) *connect.Error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

func (s *Server) recovered(ctx context.Context, spec connect.Spec, _ http.Header, reason any) error {
	s.options.Log.ErrorContext(ctx, "an API call panicked", "call", spec.Procedure, "panic", reason, "stack", string(debug.Stack()))
	return failure(connect.CodeInternal, "the call failed; the node's log has the cause")
}
