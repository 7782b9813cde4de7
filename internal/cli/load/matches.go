package load

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/internal/api/apiclient"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// match is one match of a run, and the bots in it.
type match struct {
	id     string
	bots   []*bot
	result *rallyv1.Result
}

// createMatches gives every bot a token. It lists the matches that it made even if it fails.
func (r *run) createMatches(ctx context.Context) error {
	params := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	if r.Game == probeGame && r.SnapshotHz > 0 {
		params.Fields["snapshotHz"] = structpb.NewNumberValue(float64(r.SnapshotHz))
	}
	maps.Copy(params.Fields, r.Params.GetFields())
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for bots := range slices.Chunk(r.bots, r.MatchSize) {
		if failed.Err() != nil {
			break
		}
		// A call in flight is left to finish, so that its match can be ended.
		group.Go(func() error { return r.createMatch(context.WithoutCancel(ctx), bots, params) })
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("create a match: %w", err)
	}
	return ctx.Err()
}

func (r *run) createMatch(ctx context.Context, bots []*bot, params *structpb.Struct) error {
	request := &rallyv1.CreateMatchRequest{Key: bots[0].playerID, Game: r.Game, Params: params, MaxSeats: int32(r.MatchSize)}
	for i, b := range bots {
		seat := &rallyv1.SeatRequest{PlayerId: b.playerID}
		if r.Game != probeGame {
			seat.Team = int32(i)
		}
		request.Seats = append(request.Seats, seat)
	}
	return r.api.call(ctx, func(ctx context.Context, node *apiclient.Client) error {
		reply, err := node.Matches.CreateMatch(ctx, connect.NewRequest(request))
		if err != nil {
			return err
		}
		for i, seat := range reply.Msg.GetSeats()[:min(len(bots), len(reply.Msg.GetSeats()))] {
			r.seat(bots[i], reply.Msg.GetMatch().GetId(), seat.GetToken())
		}
		return nil
	})
}

func (r *run) seat(b *bot, matchID, token string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.matches[matchID]
	if m == nil {
		m = &match{id: matchID}
		r.matches[matchID] = m
	}
	b.token, b.match, m.bots = token, m, append(m.bots, b)
}

// endMatches ends the matches and checks their results.
func (r *run) endMatches(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for _, m := range r.matches {
		group.Go(func() error {
			err := r.api.call(ctx, func(ctx context.Context, node *apiclient.Client) error { return r.endMatch(ctx, node, m) })
			if err != nil {
				r.problem(fmt.Errorf("end a match: %w", err))
			} else if m.result != nil {
				r.problem(r.checkResult(m))
			}
			return nil
		})
	}
	_ = group.Wait() // Errors went to the report.
}

func (r *run) endMatch(ctx context.Context, node *apiclient.Client, m *match) error {
	if r.Queue != "" {
		reply, err := node.Matches.GetMatch(ctx, connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: m.id}))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(reply.Msg.GetMatch().GetSeats(), m.isStranger) {
			m.leave(ctx)
			return nil
		}
	}
	reply, err := node.Matches.EndMatch(ctx, connect.NewRequest(&rallyv1.EndMatchRequest{MatchId: m.id}))
	if err != nil {
		return err
	}
	m.result = reply.Msg.GetMatch().GetResult()
	if m.result == nil {
		return fmt.Errorf("match %s has no result", m.id)
	}
	return nil
}

// isStranger finds the players that a queue put beside the bots. Their match is not ours to end.
func (m *match) isStranger(seat *rallyv1.Seat) bool {
	return !slices.ContainsFunc(m.bots, func(b *bot) bool { return b.playerID == seat.GetPlayerId() })
}

func (m *match) leave(ctx context.Context) {
	for _, b := range m.bots {
		if b.client != nil {
			_ = b.client.Leave(ctx) // Otherwise the seat expires.
		}
	}
}

func (r *run) checkResult(m *match) error {
	reason := m.result.GetReason()
	switch {
	case reason == rallyv1.EndReason_END_REASON_ENDED_BY_API && r.Game == probeGame:
		return m.checkCounts()
	case reason == rallyv1.EndReason_END_REASON_ENDED_BY_API, reason == rallyv1.EndReason_END_REASON_FINISHED:
		return nil
	}
	return fmt.Errorf("match %s ended as %v %s", m.id, reason, m.result.GetDetail())
}
