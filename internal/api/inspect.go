package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"strconv"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/sim/inspect"
	"github.com/rally/rally/internal/sim/replay"
	"github.com/rally/rally/internal/sim/story"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// maxReadings bounds the replays that a node reads at once, since its cores are the players'.
const maxReadings = 2

// GetMatchState implements MatchService.
func (s *Server) GetMatchState(ctx context.Context, call *connect.Request[rallyv1.GetMatchStateRequest]) (*connect.Response[rallyv1.GetMatchStateResponse], error) {
	id, tick, hiddenToo := call.Msg.GetMatchId(), call.Msg.GetTick(), s.options.Keys.check(call.Header(), ScopeOperate) == nil
	if err := checkID("matchId", id); err != nil {
		return nil, err
	}
	if call.Msg.Tick == nil {
		live, err := s.options.Cluster.Show(ctx, id, hiddenToo)
		if err != nil {
			return nil, aboutMatch(id, err)
		} else if live != nil {
			return connect.NewResponse(live), nil
		}
		tick = math.MaxUint64
	}
	state, err := readReplay(ctx, s, id, func(file io.Reader) (*rallyv1.GetMatchStateResponse, error) {
		place, err := replay.Seek(ctx, file, s.options.Games, tick)
		if err != nil {
			return nil, err
		}
		still, err := inspect.Capture(place.Match)
		if err != nil {
			return nil, err
		}
		state := still.Describe(hiddenToo, inspect.APILimits)
		state.Note = place.Note(tick)
		return state, nil
	})
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(state), nil
}

// GetMatchTimeline implements MatchService.
func (s *Server) GetMatchTimeline(ctx context.Context, call *connect.Request[rallyv1.GetMatchTimelineRequest]) (*connect.Response[rallyv1.GetMatchTimelineResponse], error) {
	request := call.Msg
	size, sizeErr := parsePageSize(request.GetPageSize())
	// A replay only grows, so a page begins after so many happenings.
	passed, tokenErr := strconv.Atoi(cmp.Or(request.GetPageToken(), "0"))
	if tokenErr != nil || passed < 0 {
		tokenErr = invalid("pageToken", "is not the nextPageToken of an earlier reply")
	}
	if err := cmp.Or(checkID("matchId", request.GetMatchId()), checkLength("playerId", request.GetPlayerId(), maxID), sizeErr, tokenErr); err != nil {
		return nil, err
	}
	redacted := s.options.Keys.check(call.Header(), ScopeOperate) != nil
	page, err := readReplay(ctx, s, request.GetMatchId(), func(file io.Reader) (*rallyv1.GetMatchTimelineResponse, error) {
		page, seen, bytes := &rallyv1.GetMatchTimelineResponse{Redacted: redacted}, 0, 0
		told := story.Story{Filter: story.Filter{PlayerID: request.GetPlayerId(), From: request.GetFromTick(), To: request.GetToTick(), Kinds: request.GetKinds()}}
		for happening := range told.Tell(file) {
			if len(page.Happenings) == size || bytes > pageBytes {
				page.NextPageToken = strconv.Itoa(seen)
				break
			}
			if redacted && !isPublic(happening.Kind) {
				happening.Value = nil
			}
			seen++
			if seen > passed {
				page.Happenings, bytes = append(page.Happenings, happening), bytes+proto.Size(happening)
			}
		}
		page.LastTick = told.LastTick
		return page, nil
	})
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(page), nil
}

// isPublic holds for the values that a read key finds in results or logs anyway.
func isPublic(kind story.Kind) bool {
	return kind == rallyv1.HappeningKind_HAPPENING_KIND_END || kind == rallyv1.HappeningKind_HAPPENING_KIND_REPORT || kind == rallyv1.HappeningKind_HAPPENING_KIND_LOG
}

// readReplay hands a match's replay to a reader, who may stop early. A game that hangs in it keeps its
// place among the readings, and not its caller.
func readReplay[T any](ctx context.Context, s *Server, id string, read func(io.Reader) (*T, error)) (*T, error) {
	if len(s.options.Replays) == 0 {
		return nil, errNoReplays()
	}
	select {
	case s.readings <- struct{}{}:
	case <-ctx.Done():
		return nil, failure(connect.CodeUnavailable, "this node is busy reading other replays; try again")
	}
	file, out := io.Pipe()
	fetched, done := make(chan error, 1), make(chan error, 1)
	go func() {
		err := replay.Fetch(ctx, id, out, s.options.Replays...)
		out.CloseWithError(err)
		fetched <- err
	}()
	var result *T
	go func() {
		defer func() { <-s.readings }()
		var err error
		result, err = read(file)
		_ = file.Close()
		if fetchErr := <-fetched; fetchErr != nil && !errors.Is(fetchErr, io.ErrClosedPipe) {
			err = replayError(ctx, fetchErr)
		} else if err != nil {
			err = failure(connect.CodeFailedPrecondition, "run the replay: %w", err)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return nil, failure(connect.CodeDeadlineExceeded, "the replay takes too long to read here; fetch it, and use `rally replay`")
	}
}
