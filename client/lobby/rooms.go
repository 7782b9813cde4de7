package lobby

import (
	"context"

	"github.com/rally/rally/client"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// Match is a connected client.
type Match struct {
	*client.Client
	// Code is set for a room that this player made, and by Resume.
	Code string
}

func (l *Lobby) join(ctx context.Context, token, code string) (*Match, error) {
	c, err := client.Join(ctx, token, l.options.Join...)
	if err != nil {
		return nil, err
	}
	return &Match{c, code}, nil
}

// CreateRoom starts a private match of a queue's game, and joins it. Others come in by its Code.
func (l *Lobby) CreateRoom(ctx context.Context, queue string) (*Match, error) {
	return l.create(ctx, &rallyv1.CreateRoomRequest{Queue: queue, Attributes: l.options.Attributes})
}

// CreatePublicRoom is CreateRoom for one that ListRooms shows.
func (l *Lobby) CreatePublicRoom(ctx context.Context, queue string) (*Match, error) {
	return l.create(ctx, &rallyv1.CreateRoomRequest{Queue: queue, Public: true, Attributes: l.options.Attributes})
}

func (l *Lobby) create(ctx context.Context, request *rallyv1.CreateRoomRequest) (*Match, error) {
	room, err := call(ctx, l, request, rallyv1connect.LobbyServiceClient.CreateRoom)
	if err != nil {
		return nil, err
	}
	return l.join(ctx, room.GetToken(), room.GetCode())
}

// JoinRoom joins the room with a code, as the player typed it.
func (l *Lobby) JoinRoom(ctx context.Context, code string) (*Match, error) {
	return l.enter(ctx, &rallyv1.JoinRoomRequest{Code: code, Attributes: l.options.Attributes})
}

// JoinPublicRoom joins one that ListRooms gave.
func (l *Lobby) JoinPublicRoom(ctx context.Context, matchID string) (*Match, error) {
	return l.enter(ctx, &rallyv1.JoinRoomRequest{MatchId: matchID, Attributes: l.options.Attributes})
}

func (l *Lobby) enter(ctx context.Context, request *rallyv1.JoinRoomRequest) (*Match, error) {
	seat, err := call(ctx, l, request, rallyv1connect.LobbyServiceClient.JoinRoom)
	if err != nil {
		return nil, err
	}
	return l.join(ctx, seat.GetToken(), "")
}

// ListRooms gives the first 100 public rooms that have a seat free, and each of some labels. The queue
// may be empty, for all.
func (l *Lobby) ListRooms(ctx context.Context, queue string, labels map[string]string) ([]*rallyv1.Room, error) {
	request := &rallyv1.ListRoomsRequest{Queue: queue, Labels: labels, Attributes: l.options.Attributes}
	for {
		page, err := call(ctx, l, request, rallyv1connect.LobbyServiceClient.ListRooms)
		request.PageToken = page.GetNextPageToken()
		if len(page.GetRooms()) > 0 || request.PageToken == "" {
			return page.GetRooms(), err
		}
	}
}

// Seats lists those that the player holds, newest first, as after the app has restarted.
func (l *Lobby) Seats(ctx context.Context) ([]*rallyv1.HeldSeat, error) {
	reply, err := call(ctx, l, new(rallyv1.RejoinRequest), rallyv1connect.LobbyServiceClient.Rejoin)
	return reply.GetMatches(), err
}

// Resume joins one of the Seats.
func (l *Lobby) Resume(ctx context.Context, seat *rallyv1.HeldSeat) (*Match, error) {
	return l.join(ctx, seat.GetToken(), seat.GetCode())
}
