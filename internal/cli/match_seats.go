package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

type seatFlags struct {
	Data []string `placeholder:"ID=JSON" sep:"none" help:"A JSON object that the game is given with that player. May be repeated."`
}

// seatRequests reads ID or ID=TEAM. An id that itself ends like a team is written with its team.
func (f seatFlags) seatRequests(players []string) ([]*rallyv1.SeatRequest, error) {
	seats := make([]*rallyv1.SeatRequest, len(players))
	for i, player := range players {
		seats[i] = &rallyv1.SeatRequest{PlayerId: player}
		at := strings.LastIndexByte(player, '=')
		if team, err := strconv.ParseInt(player[at+1:], 10, 32); at >= 0 && err == nil {
			seats[i].PlayerId, seats[i].Team = player[:at], int32(team)
		}
	}
	for _, given := range f.Data {
		// An id may hold "=" too, so the longest that fits is meant.
		var seat *rallyv1.SeatRequest
		for _, other := range seats {
			if strings.HasPrefix(given, other.GetPlayerId()+"=") && len(other.GetPlayerId()) > len(seat.GetPlayerId()) {
				seat = other
			}
		}
		if seat == nil || seat.Data != nil {
			return nil, fmt.Errorf("--data %.40q must be ID=JSON, at most once for each player listed", given)
		}
		var err error
		if seat.Data, err = parseObject("--data "+seat.GetPlayerId(), given[len(seat.GetPlayerId())+1:]); err != nil {
			return nil, err
		}
	}
	return seats, nil
}

func (t *table) tokens(seats ...*rallyv1.SeatToken) {
	t.row("SEAT", "PLAYER", "TEAM", "TOKEN")
	for _, seat := range seats {
		t.row(seat.GetIndex(), seat.GetPlayerId(), seat.GetTeam(), seat.GetToken())
	}
}

type matchAdd struct {
	callFlags
	seatFlags
	ID      string   `arg:"" help:"The match's id."`
	Players []string `arg:"" name:"player" sep:"none" help:"Player ids. Write ID=TEAM for a team other than 0."`
	Key     string   `help:"Idempotency key: the same key gives the same seats again."`
}

func (c *matchAdd) Run(env *Env) error {
	seats, err := c.seatRequests(c.Players)
	if err != nil {
		return err
	}
	api, err := c.client()
	if err != nil {
		return err
	}
	reply, err := api.Matches.AddSeats(env.Context, connect.NewRequest(&rallyv1.AddSeatsRequest{Key: c.Key, MatchId: c.ID, Seats: seats}))
	if err != nil {
		return err
	}
	return c.show(env, reply.Msg, func(t *table) { t.tokens(reply.Msg.GetSeats()...) })
}

type matchRemove struct {
	callFlags
	ID     string `arg:"" help:"The match's id."`
	Player string `arg:"" help:"The player's id."`
}

func (c *matchRemove) Run(env *Env) error {
	api, err := c.client()
	if err != nil {
		return err
	}
	reply, err := api.Matches.RemoveSeat(env.Context, connect.NewRequest(&rallyv1.RemoveSeatRequest{MatchId: c.ID, PlayerId: c.Player}))
	if err != nil {
		return err
	}
	return c.show(env, reply.Msg, func(t *table) { t.row("removed", c.Player) })
}

type matchFind struct {
	callFlags
	Player string `arg:"" help:"The player's id."`
}

func (c *matchFind) Run(env *Env) error {
	api, err := c.client()
	if err != nil {
		return err
	}
	reply, err := api.Matches.FindPlayer(env.Context, connect.NewRequest(&rallyv1.FindPlayerRequest{PlayerId: c.Player}))
	if err != nil {
		return err
	}
	return c.show(env, reply.Msg, func(t *table) {
		t.row("match", reply.Msg.GetMatch().GetId())
		t.row()
		t.tokens(reply.Msg.GetSeat())
	})
}

type matchSpectate struct {
	callFlags
	ID    string        `arg:"" help:"The match's id."`
	Delay time.Duration `placeholder:"DURATION" help:"How far behind the match to watch."`
}

func (c *matchSpectate) Run(env *Env) error {
	api, err := c.client()
	if err != nil {
		return err
	}
	reply, err := api.Matches.Spectate(env.Context, connect.NewRequest(&rallyv1.SpectateRequest{MatchId: c.ID, Delay: durationpb.New(c.Delay)}))
	if err != nil {
		return err
	}
	return c.show(env, reply.Msg, func(t *table) { t.row(reply.Msg.GetToken()) })
}
