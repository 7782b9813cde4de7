package api

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// GetMatch implements MatchService.
func (s *Server) GetMatch(ctx context.Context, call *connect.Request[rallyv1.GetMatchRequest]) (*connect.Response[rallyv1.GetMatchResponse], error) {
	id := call.Msg.GetMatchId()
	if err := checkID("matchId", id); err != nil {
		return nil, err
	}
	status, err := s.options.Cluster.Status(ctx, id)
	if err != nil {
		return nil, aboutMatch(id, err)
	}
	return connect.NewResponse(&rallyv1.GetMatchResponse{Match: describe(status)}), nil
}

// EndMatch implements MatchService.
func (s *Server) EndMatch(ctx context.Context, call *connect.Request[rallyv1.EndMatchRequest]) (*connect.Response[rallyv1.EndMatchResponse], error) {
	id := call.Msg.GetMatchId()
	if err := checkID("matchId", id); err != nil {
		return nil, err
	}
	result, err := s.options.Cluster.EndMatch(ctx, id)
	if err != nil {
		return nil, aboutMatch(id, err)
	}
	return connect.NewResponse(&rallyv1.EndMatchResponse{Match: describe(cluster.Status{Result: result})}), nil
}

// AddSeats implements MatchService.
func (s *Server) AddSeats(ctx context.Context, call *connect.Request[rallyv1.AddSeatsRequest]) (*connect.Response[rallyv1.AddSeatsResponse], error) {
	id, key := call.Msg.GetMatchId(), call.Msg.GetKey()
	party, err := parseSeats(call.Msg.GetSeats(), 1)
	if err := cmp.Or(checkLength("key", key, maxKey), checkID("matchId", id), err); err != nil {
		return nil, err
	}
	seats, err := s.options.Cluster.AddSeats(ctx, id, key, party)
	if err != nil {
		return nil, aboutMatch(id, err)
	}
	match, _, err := s.options.Store.LastRecord(ctx, id)
	if err != nil {
		return nil, aboutMatch(id, err)
	}
	terms, err := s.keyedTerms(ctx, match, "add", key)
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&rallyv1.AddSeatsResponse{Seats: s.seatTokens(id, terms, seats...)}), nil
}

// RemoveSeat implements MatchService.
func (s *Server) RemoveSeat(ctx context.Context, call *connect.Request[rallyv1.RemoveSeatRequest]) (*connect.Response[rallyv1.RemoveSeatResponse], error) {
	id, player := call.Msg.GetMatchId(), call.Msg.GetPlayerId()
	if err := cmp.Or(checkID("matchId", id), checkID("playerId", player)); err != nil {
		return nil, err
	}
	if err := s.options.Cluster.RemoveSeat(ctx, id, player); err != nil {
		return nil, aboutMatch(id, err)
	}
	return connect.NewResponse(new(rallyv1.RemoveSeatResponse)), nil
}

// FindPlayer implements MatchService.
func (s *Server) FindPlayer(ctx context.Context, call *connect.Request[rallyv1.FindPlayerRequest]) (*connect.Response[rallyv1.FindPlayerResponse], error) {
	player := call.Msg.GetPlayerId()
	if err := checkID("playerId", player); err != nil {
		return nil, err
	}
	if err := s.options.Cluster.Sync(ctx); err != nil {
		return nil, err
	}
	matches, parked := s.options.Cluster.Snapshot()
	newestParked, err := parked.Newest(ctx, player)
	if err != nil {
		return nil, err
	}
	var match *storev1.Match
	var seat *storev1.Seat
	for _, live := range append(matches, newestParked) {
		for _, held := range live.GetSummary().GetSeats() {
			if held.GetPlayerId() == player && (match == nil || positionOf(match).compare(positionOf(live)) < 0) {
				match, seat = live, held
			}
		}
	}
	if match == nil {
		return nil, failure(connect.CodeNotFound, "playerId: %q has no seat in a running or parked match", player)
	}
	return connect.NewResponse(&rallyv1.FindPlayerResponse{
		Match: describe(cluster.Status{Match: match}), Seat: s.seatTokens(match.GetId(), s.terms(match, time.Now()), seat)[0],
	}), nil
}

// Spectate implements MatchService.
func (s *Server) Spectate(ctx context.Context, call *connect.Request[rallyv1.SpectateRequest]) (*connect.Response[rallyv1.SpectateResponse], error) {
	id, delay := call.Msg.GetMatchId(), call.Msg.GetDelay().AsDuration()
	if err := checkID("matchId", id); err != nil {
		return nil, err
	}
	if delay < 0 || delay > maxSpectatorDelay {
		return nil, invalid("delay", "must be from 0s to %gs", maxSpectatorDelay.Seconds())
	}
	match, ended, err := s.options.Store.LastRecord(ctx, id)
	if err != nil {
		return nil, aboutMatch(id, err)
	}
	if ended {
		return nil, cluster.ErrEnded
	}
	// The match tells its spectators apart by their grants.
	claims := token.Claims{MatchID: id, Grant: rand.Uint64(), Spectator: true, SpectatorDelay: delay}
	// Nothing voids a spectator's token, so it does not last longer for a match that parks.
	terms := s.terms(match, time.Now().Add(-parkFor(match)))
	return connect.NewResponse(&rallyv1.SpectateResponse{Token: s.mint(claims, terms)}), nil
}

func aboutMatch(id string, err error) error {
	if errors.Is(err, cluster.ErrNotFound) || errors.Is(err, store.ErrNoMatch) {
		return failure(connect.CodeNotFound, "matchId: there is no match %q, or it ended longer ago than the retention", id)
	}
	return err
}
