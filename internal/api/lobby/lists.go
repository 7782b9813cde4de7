package lobby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/store"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const (
	// roomsPage is the most rooms in a page, and seats in a Rejoin.
	roomsPage = 100
	// maxScans bounds the pages of matches that one call looks through. Its page may then be short.
	maxScans = 10
)

// ListRooms implements LobbyService.
func (l *Lobby) ListRooms(ctx context.Context, call *connect.Request[rallyv1.ListRoomsRequest]) (*connect.Response[rallyv1.ListRoomsResponse], error) {
	if _, err := l.admit(ctx, call.Header()); err != nil {
		return nil, err
	}
	request := call.Msg
	if _, err := l.queue(request.GetQueue()); err != nil && request.GetQueue() != "" {
		return nil, err
	}
	queues := l.Settings.Queues
	if request.GetQueue() != "" {
		queues = []string{request.GetQueue()}
	}
	// A token of ListMatches names a match. Going queue by queue keeps that from being a private room.
	at, token, err := readPageToken(request.GetPageToken(), len(queues))
	if err != nil {
		return nil, err
	}
	reply := new(rallyv1.ListRoomsResponse)
	for scans := 0; at < len(queues) && scans < maxScans+len(queues) && len(reply.Rooms) < roomsPage; scans++ {
		filter := &rallyv1.ListMatchesRequest{
			Queue: queues[at], Labels: request.GetLabels(), MinOpenSeats: 1, PageToken: token, PageSize: int32(roomsPage - len(reply.Rooms)),
		}
		page, err := l.API.ListMatches(ctx, connect.NewRequest(filter))
		if err != nil {
			return nil, err
		}
		for _, match := range page.Msg.GetMatches() {
			if l.isPublic(match.GetQueue(), match.GetRoomCode() != "") && maps.Equal(match.GetAttributes(), request.GetAttributes()) {
				reply.Rooms = append(reply.Rooms, &rallyv1.Room{
					MatchId: match.GetId(), Queue: match.GetQueue(), Game: match.GetGame(), Labels: match.GetLabels(),
					Players: int32(len(match.GetSeats())), MaxSeats: match.GetMaxSeats(),
				})
			}
		}
		if token = page.Msg.GetNextPageToken(); token == "" {
			at++
		}
	}
	if at < len(queues) {
		reply.NextPageToken = fmt.Sprint(at, ".", token)
	}
	return connect.NewResponse(reply), nil
}

func readPageToken(token string, queues int) (queue int, within string, err error) {
	number, within, _ := strings.Cut(cmp.Or(token, "0"), ".")
	if queue, err = strconv.Atoi(number); err != nil || queue < 0 || queue >= queues {
		return 0, "", failure(connect.CodeInvalidArgument, "pageToken: is not the nextPageToken of an earlier reply")
	}
	return queue, within, nil
}

// Rejoin implements LobbyService.
func (l *Lobby) Rejoin(ctx context.Context, call *connect.Request[rallyv1.RejoinRequest]) (*connect.Response[rallyv1.RejoinResponse], error) {
	who, err := l.admit(ctx, call.Header())
	if err != nil {
		return nil, err
	}
	page, err := l.API.ListMatches(ctx, connect.NewRequest(&rallyv1.ListMatchesRequest{PlayerId: who.id, PageSize: maxScans * roomsPage}))
	if err != nil {
		return nil, err
	}
	reply := new(rallyv1.RejoinResponse)
	for _, listed := range slices.Backward(page.Msg.GetMatches()) {
		match, ended, err := l.Store.LastRecord(ctx, listed.GetId())
		if err != nil && !errors.Is(err, store.ErrNoMatch) {
			return nil, err
		}
		if seat := seatOf(match.GetSummary().GetSeats(), who); seat != nil && !ended {
			reply.Matches = append(reply.Matches, &rallyv1.HeldSeat{
				MatchId: match.GetId(), Token: l.API.SeatToken(match, seat), Queue: queueOf(match), Game: match.GetGame(),
				Code: match.GetRoom().GetCode(), Labels: match.GetSummary().GetLabels(),
			})
		}
		if len(reply.Matches) == roomsPage {
			break
		}
	}
	return connect.NewResponse(reply), nil
}
