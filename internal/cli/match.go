package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func init() {
	register[matchCommand]("match", "Create, inspect and end matches, and read their results.")
}

type matchCommand struct {
	Create   matchCreate   `cmd:"" help:"Create a match, and print a token for each player."`
	Get      matchGet      `cmd:"" help:"Show a match as it is now."`
	List     matchList     `cmd:"" help:"List matches, oldest first."`
	End      matchEnd      `cmd:"" help:"End a match, and show its result."`
	Add      matchAdd      `cmd:"" help:"Seat a party in a running match."`
	Remove   matchRemove   `cmd:"" help:"Take a player's seat away."`
	Find     matchFind     `cmd:"" help:"Find a player's match, and print a new token."`
	Spectate matchSpectate `cmd:"" help:"Print a token that watches a match."`
	Results  matchResults  `cmd:"" help:"List results, in the order in which they were stored."`
	Replay   matchReplay   `cmd:"" help:"Save a match's replay."`
}

type matchCreate struct {
	callFlags
	seatFlags
	Game        string   `required:"" placeholder:"NAME" help:"The game."`
	Players     []string `arg:"" optional:"" name:"player" sep:"none" help:"Player ids. Write ID=TEAM for a team other than 0."`
	MaxSeats    int32    `placeholder:"N" help:"The size of the match. The default is the game's limit."`
	Params      string   `placeholder:"JSON" default:"{}" help:"A JSON object for the game."`
	Key         string   `help:"Idempotency key: the same key gives the same match again."`
	GameVersion int32    `placeholder:"N" help:"The game's version. The default is the newest."`
	Region      string   `help:"Place the match in this region."`

	SeatHold  *time.Duration `placeholder:"DURATION" help:"How long a seat waits for a player who has dropped. The default is the game's."`
	SeatClaim *time.Duration `placeholder:"DURATION" help:"How long a seat waits for its player's first arrival. The default is the game's."`
	KeepEmpty *time.Duration `placeholder:"DURATION" help:"How long the match goes on with no seat taken. The default is the game's."`
	ParkFor   *time.Duration `placeholder:"DURATION" help:"How long the match may stay parked. The default is the game's."`
}

// lifetime is nil if no time is given, so that a key means the same request to every release.
func (c *matchCreate) lifetime() *rallyv1.Lifetime {
	if cmp.Or(c.SeatHold, c.SeatClaim, c.KeepEmpty, c.ParkFor) == nil {
		return nil
	}
	given := func(d *time.Duration) *durationpb.Duration {
		if d == nil {
			return nil
		}
		return durationpb.New(*d)
	}
	return &rallyv1.Lifetime{SeatHold: given(c.SeatHold), SeatClaim: given(c.SeatClaim), KeepEmpty: given(c.KeepEmpty), ParkFor: given(c.ParkFor)}
}

func (c *matchCreate) Run(env *Env) error {
	params, paramsErr := parseObject("--params", c.Params)
	seats, seatsErr := c.seatRequests(c.Players)
	if err := cmp.Or(paramsErr, seatsErr); err != nil {
		return err
	}
	api, err := c.client()
	if err != nil {
		return err
	}
	reply, err := api.Matches.CreateMatch(env.Context, connect.NewRequest(&rallyv1.CreateMatchRequest{
		Key: c.Key, Game: c.Game, Seats: seats, MaxSeats: c.MaxSeats, Params: params, GameVersion: c.GameVersion, Region: c.Region,
		Lifetime: c.lifetime(),
	}))
	if err != nil {
		return err
	}
	return c.show(env, reply.Msg, func(t *table) {
		t.row("match", reply.Msg.GetMatch().GetId())
		t.row("node", reply.Msg.GetMatch().GetNode())
		if len(c.Players) > 0 {
			t.row()
			t.tokens(reply.Msg.GetSeats()...)
		}
	})
}

type matchGet struct {
	callFlags
	ID string `arg:"" help:"The match's id."`
}

func (c *matchGet) Run(env *Env) error {
	api, err := c.client()
	if err != nil {
		return err
	}
	reply, err := api.Matches.GetMatch(env.Context, connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: c.ID}))
	if err != nil {
		return err
	}
	return c.show(env, reply.Msg, func(t *table) { t.match(reply.Msg.GetMatch()) })
}

type matchEnd struct {
	callFlags
	ID string `arg:"" help:"The match's id."`
}

func (c *matchEnd) Run(env *Env) error {
	api, err := c.client()
	if err != nil {
		return err
	}
	reply, err := api.Matches.EndMatch(env.Context, connect.NewRequest(&rallyv1.EndMatchRequest{MatchId: c.ID}))
	if err != nil {
		return err
	}
	return c.show(env, reply.Msg, func(t *table) { t.match(reply.Msg.GetMatch()) })
}

type matchList struct {
	callFlags
	Game      string            `placeholder:"NAME" help:"Only this game."`
	Node      string            `placeholder:"NAME" help:"Only the matches that this node owns."`
	Queue     string            `placeholder:"NAME" help:"Only the matches that this queue formed."`
	OpenSeats int32             `placeholder:"N" help:"Only matches with at least this many open seats."`
	Label     map[string]string `placeholder:"KEY=VALUE" mapsep:"none" help:"Only matches with this label. May be repeated."`
	Player    string            `placeholder:"ID" help:"Only matches in which this player has a seat."`
	Ended     bool              `help:"Include ended matches."`
}

func (c *matchList) Run(env *Env) error {
	api, err := c.client()
	if err != nil {
		return err
	}
	request := &rallyv1.ListMatchesRequest{
		PageSize: 1000, Game: c.Game, Node: c.Node, Queue: c.Queue, MinOpenSeats: c.OpenSeats, IncludeEnded: c.Ended,
		Labels: c.Label, PlayerId: c.Player,
	}
	all := new(rallyv1.ListMatchesResponse)
	for more := true; more; more = request.PageToken != "" {
		page, err := api.Matches.ListMatches(env.Context, connect.NewRequest(request))
		if err != nil {
			return err
		}
		all.Matches, request.PageToken = append(all.Matches, page.Msg.GetMatches()...), page.Msg.GetNextPageToken()
	}
	return c.show(env, all, func(t *table) {
		t.row("ID", "GAME", "STATE", "SEATS", "NODE", "STANDBY", "EPOCH", "AGE")
		for _, match := range all.GetMatches() {
			t.row(match.GetId(), match.GetGame(), words(match.GetState(), "MATCH_STATE_"), fmt.Sprintf("%d/%d", len(match.GetSeats()), match.GetMaxSeats()),
				match.GetNode(), match.GetStandby(), match.GetEpoch(), time.Since(match.GetCreateTime().AsTime()).Round(time.Second))
		}
	})
}

func (t *table) match(match *rallyv1.Match) {
	t.row("match", match.GetId())
	t.row("game", fmt.Sprintf("%s@%d", match.GetGame(), match.GetGameVersion()))
	t.row("state", words(match.GetState(), "MATCH_STATE_"))
	if match.GetWakeTime() != nil {
		t.row("wakes by", match.GetWakeTime().AsTime().Format(time.RFC3339))
	}
	if problem := match.GetParkingError(); problem != "" {
		t.row("parking error", problem)
	}
	if match.GetRewinds() > 0 {
		t.row("rewinds", fmt.Sprint(match.GetRewinds()))
	}
	t.row("node", match.GetNode())
	t.row("standby", match.GetStandby())
	t.row("epoch", match.GetEpoch())
	t.row("tick", max(uint64(match.GetTick()), match.GetFullTick()))
	if match.GetLocked() {
		t.row("locked", true)
	}
	for _, key := range slices.Sorted(maps.Keys(match.GetLabels())) {
		t.row("label", key+"="+match.GetLabels()[key])
	}
	if result := match.GetResult(); result != nil {
		t.row("reason", reasonOf(result))
		t.row("data", compactJSON(result.GetData()))
	}
	if len(match.GetSeats()) == 0 {
		return
	}
	t.row()
	t.row("SEAT", "PLAYER", "TEAM", "CONNECTED", "LINK")
	for _, seat := range match.GetSeats() {
		figures := ""
		if link := seat.GetLink(); link != nil {
			figures = fmt.Sprintf("%s, %s, rtt %.0fms, jitter %.0fms, loss %.1f%%",
				link.GetTransport(), words(link.GetLevel(), "LINK_LEVEL_"), link.GetRttMs(), link.GetJitterMs(), 100*link.GetLoss())
		}
		t.row(seat.GetIndex(), seat.GetPlayerId(), seat.GetTeam(), seat.GetConnected(), figures)
	}
}
