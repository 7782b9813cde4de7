package lobby

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"connectrpc.com/connect"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/api"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// roomKey is the idempotency key that a room is created under. So a code leads to its match, parked or
// not, and is free again once the result has gone. The match's id begins with the key's hash, from which
// the code can be worked out, so a private room's id is shown to its players alone.
func roomKey(code string) string { return "\x00room " + code }

// checkChoices applies a ticket's limits to what a player may choose.
func checkChoices(key string, attributes map[string]string, latencies map[string]float64) error {
	return api.CheckTicket(&rallyv1.CreateTicketRequest{
		Key: key, Queue: "any", Players: []*rallyv1.TicketPlayer{{PlayerId: "any"}}, Attributes: attributes, Latencies: latencies,
	})
}

// CreateRoom implements LobbyService.
func (l *Lobby) CreateRoom(ctx context.Context, call *connect.Request[rallyv1.CreateRoomRequest]) (*connect.Response[rallyv1.CreateRoomResponse], error) {
	who, err := l.admit(ctx, call.Header())
	if err != nil {
		return nil, err
	}
	queue, err := l.queue(call.Msg.GetQueue())
	if err = cmp.Or(err, checkChoices("", call.Msg.GetAttributes(), nil)); err != nil {
		return nil, err
	}
	if err := l.checkMatches(ctx, who); err != nil {
		return nil, err
	}
	if err := l.spend(ctx, who, rooms); err != nil {
		return nil, err
	}
	create := queue.MatchRequest()
	create.Attributes, create.Skill = call.Msg.GetAttributes(), who.skill
	if call.Msg.GetPublic() {
		// No matchmaker, of any release, fills a match that has no queue.
		create.Queue = call.Msg.GetQueue()
	}
	create.Seat(&storev1.Seat{PlayerId: who.id, Data: who.data})
	for attempt := 1; ; attempt++ {
		create.Room = &storev1.Room{Code: newCode(l.Settings.CodeLength), Creator: who.id, Queue: call.Msg.GetQueue()}
		id := store.NewMatchID(roomKey(create.Room.Code))
		if create.SideWrites, err = l.Store.CreationWrites(id, nil); err != nil {
			return nil, err
		}
		match, err := l.Cluster.CreateMatch(ctx, id, create)
		if err == nil {
			return connect.NewResponse(&rallyv1.CreateRoomResponse{Code: create.Room.Code, MatchId: id, Token: l.API.SeatToken(match, create.Seats[0])}), nil
		}
		if !errors.Is(err, cluster.ErrConflict) || attempt == codeAttempts {
			return nil, err
		}
	}
}

// JoinRoom implements LobbyService.
func (l *Lobby) JoinRoom(ctx context.Context, call *connect.Request[rallyv1.JoinRoomRequest]) (*connect.Response[rallyv1.JoinRoomResponse], error) {
	who, err := l.admit(ctx, call.Header())
	if err != nil {
		return nil, err
	}
	var match *storev1.Match
	if err := l.guess(ctx, who, func() (err error) {
		match, err = l.findRoom(ctx, who, call.Msg)
		return err
	}); err != nil {
		return nil, err
	}
	if !maps.Equal(match.GetAttributes(), call.Msg.GetAttributes()) {
		return nil, failure(connect.CodeFailedPrecondition, "attributes: must be the same as the room's, which are %q", pairsOf(match.GetAttributes()))
	}
	seat, err := l.takeSeat(ctx, who, match)
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&rallyv1.JoinRoomResponse{MatchId: match.GetId(), Token: l.API.SeatToken(match, seat)}), nil
}

// findRoom gives one answer for every room that is not the player's to find.
func (l *Lobby) findRoom(ctx context.Context, who player, request *rallyv1.JoinRoomRequest) (*storev1.Match, error) {
	id, byCode := request.GetMatchId(), request.GetMatchId() == ""
	missing := failure(connect.CodeNotFound, "there is no such room, or it has ended")
	if byCode {
		code, err := readCode("code", request.GetCode())
		if err != nil {
			return nil, err
		}
		creation, err := l.Store.Creation(ctx, roomKey(code))
		if err != nil {
			return nil, err
		}
		id = creation.GetMatchId()
	} else if request.GetCode() != "" {
		return nil, failure(connect.CodeInvalidArgument, "matchId: give it or a code, not both")
	}
	if id == "" || len(id) > maxPlayerID {
		return nil, missing
	}
	match, ended, err := l.Store.LastRecord(ctx, id)
	switch {
	case errors.Is(err, store.ErrNoMatch), ended:
		return nil, missing
	case err != nil:
		return nil, err
	case seatOf(match.GetSummary().GetSeats(), who) != nil:
	case !slices.Contains(l.Settings.Queues, queueOf(match)), byCode && match.GetRoom() == nil, !byCode && !l.isPublic(match.GetQueue(), match.GetRoom() != nil):
		return nil, missing
	}
	return match, nil
}

func queueOf(match *storev1.Match) string {
	return cmp.Or(match.GetRoom().GetQueue(), match.GetQueue())
}

// isPublic holds for a room that was made so, and for a match in which its queue would seat anyone.
func (l *Lobby) isPublic(queueName string, isRoom bool) bool {
	queue, err := l.queue(queueName)
	return err == nil && (isRoom || queue.Backfill && queue.SkillWindow == 0)
}

func (l *Lobby) takeSeat(ctx context.Context, who player, match *storev1.Match) (*storev1.Seat, error) {
	// The record may be behind the match, in which the player may just have come or left.
	status, err := l.Cluster.Status(ctx, match.GetId())
	if err != nil {
		return nil, err
	}
	if seat := seatOf(status.Match.GetSummary().GetSeats(), who); seat != nil {
		return seat, nil
	}
	if slices.Contains(match.GetSummary().GetRemoved(), store.PlayerChecksum(who.id)) {
		return nil, failure(connect.CodePermissionDenied, "you were removed from this room")
	}
	if err := l.checkMatches(ctx, who); err != nil {
		return nil, err
	}
	team := cluster.EmptiestOf(l.Matchmaker.Queues()[queueOf(match)].Teams)
	seats, err := l.Cluster.AddSeats(ctx, match.GetId(), "", []*storev1.Seat{{PlayerId: who.id, Team: team, Data: who.data}})
	switch {
	case err == nil:
		return seats[0], nil
	case errors.Is(err, cluster.ErrAlreadySeated):
		// Another call of the player's got there first.
		return nil, failure(connect.CodeUnavailable, "you are being seated; try again")
	case errors.Is(err, cluster.ErrMatchFull):
		return nil, failure(connect.CodeResourceExhausted, "the room is full")
	case errors.Is(err, cluster.ErrLocked):
		return nil, failure(connect.CodeFailedPrecondition, "the room takes no more players just now")
	case errors.Is(err, cluster.ErrEnded), errors.Is(err, cluster.ErrNotFound):
		return nil, failure(connect.CodeNotFound, "the room has ended")
	}
	return nil, err
}

func pairsOf(attributes map[string]string) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		pairs = append(pairs, name+"="+attributes[name])
	}
	return pairs
}
