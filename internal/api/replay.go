package api

import (
	"bufio"
	"context"
	"errors"
	"slices"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/sim/replay"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const chunkSize = 64 << 10

// GetReplay implements MatchService.
func (s *Server) GetReplay(ctx context.Context, call *connect.Request[rallyv1.GetReplayRequest], stream *connect.ServerStream[rallyv1.GetReplayResponse]) error {
	id := call.Msg.GetMatchId()
	if err := checkID("matchId", id); err != nil {
		return err
	}
	if len(s.options.Replays) == 0 {
		return errNoReplays()
	}
	out := bufio.NewWriterSize(chunks{ctx, stream}, chunkSize)
	if err := replay.Fetch(ctx, id, out, s.options.Replays...); err != nil {
		return replayError(ctx, err)
	}
	return out.Flush()
}

func errNoReplays() error {
	return failure(connect.CodeFailedPrecondition, "this node keeps no replays; start the nodes with --storage or --replay-dir")
}

func replayError(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, replay.ErrNotFound):
		return failure(connect.CodeNotFound, "matchId: %w", err)
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, replay.ErrUnavailable):
		return failure(connect.CodeUnavailable, "read the replay: %w", err)
	}
	return failure(connect.CodeDataLoss, "read the replay: %w", err)
}

// chunks writes to a stream.
type chunks struct {
	ctx    context.Context
	stream *connect.ServerStream[rallyv1.GetReplayResponse]
}

func (c chunks) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, chunkSize) {
		if err := errors.Join(c.ctx.Err(), c.stream.Send(&rallyv1.GetReplayResponse{Chunk: chunk})); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
