package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rally/rally/internal/base/wait"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const (
	// botDelay leaves a second tab time to get in first.
	botDelay = 1500 * time.Millisecond
	// botPoll is how often the queue's matches are looked over.
	botPoll = time.Second
	// maxBotMatches bounds the bots in this process. Further matches go without.
	maxBotMatches = 32
)

var botNames = []string{"Bolt", "Cog", "Dynamo", "Flux", "Gizmo", "Rivet", "Servo", "Volt"}

// bots fills the empty seats of the queue's matches.
type bots struct {
	ctx    context.Context
	config PlayConfig
	api    *devAPI
	log    *slog.Logger

	mu      sync.Mutex
	matches map[string]bool
}

func newBots(ctx context.Context, config PlayConfig, api *devAPI) *bots {
	return &bots{ctx: ctx, config: config, api: api, log: cmp.Or(config.Log, slog.Default()), matches: map[string]bool{}}
}

// watch invites bots to each match that has a player connected, and too few.
func (b *bots) watch() {
	request := &rallyv1.ListMatchesRequest{Queue: b.config.Queue, MinOpenSeats: 1}
	for wait.Sleep(b.ctx, botPoll) {
		ctx, cancel := context.WithTimeout(b.ctx, routeTimeout)
		listed, _ := call(ctx, b.api.Matches.ListMatches, request) // The next look may work.
		cancel()
		for _, match := range listed.GetMatches() {
			if seats := match.GetSeats(); len(seats) < b.config.Seats && slices.ContainsFunc(seats, (*rallyv1.Seat).GetConnected) {
				b.invite(match.GetId())
			}
		}
	}
}

// invite sends bots to a match shortly, unless it has some.
func (b *bots) invite(matchID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.matches[matchID] || len(b.matches) >= maxBotMatches {
		return
	}
	b.matches[matchID] = true
	go func() {
		if wait.Sleep(b.ctx, botDelay) {
			b.play(matchID)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.matches, matchID)
	}()
}

func (b *bots) play(matchID string) {
	seats, err := b.seat(matchID)
	b.report(matchID, err)
	var playing sync.WaitGroup
	for _, seat := range seats {
		playing.Go(func() { b.report(matchID, b.config.Cluster.RunBot(b.ctx, seat.GetToken())) })
	}
	playing.Wait()
}

func (b *bots) report(matchID string, err error) {
	if err != nil && b.ctx.Err() == nil {
		b.log.Warn("a bot could not play", "match", matchID, "error", err)
	}
}

func (b *bots) seat(matchID string) ([]*rallyv1.SeatToken, error) {
	ctx, cancel := context.WithTimeout(b.ctx, routeTimeout)
	defer cancel()
	match, err := b.api.match(ctx, matchID)
	if err != nil {
		return nil, err
	}
	wanted := botSeats(match, b.config.Seats)
	if len(wanted) == 0 {
		return nil, nil
	}
	added, err := call(ctx, b.api.Matches.AddSeats,
		&rallyv1.AddSeatsRequest{Key: rand.Text(), MatchId: matchID, Seats: wanted})
	return added.GetSeats(), err
}

// botSeats lists the seats that bring a match up to a number of players, each in a team of its
// own. Teams are taken from the top, out of the way of a player who is being backfilled just now.
func botSeats(match *rallyv1.Match, players int) []*rallyv1.SeatRequest {
	teams, names := map[int32]bool{}, map[string]bool{}
	for _, seat := range match.GetSeats() {
		teams[seat.GetTeam()], names[seat.GetPlayerId()] = true, true
	}
	missing := min(players-len(match.GetSeats()), int(match.GetOpenSeats()))
	var seats []*rallyv1.SeatRequest
	for team := match.GetMaxSeats() - 1; team >= 0 && len(seats) < missing; team-- {
		name := botNames[int(team)%len(botNames)] + " (bot)"
		if !teams[team] && !names[name] {
			names[name] = true
			seats = append(seats, &rallyv1.SeatRequest{PlayerId: name, Team: team})
		}
	}
	return seats
}
