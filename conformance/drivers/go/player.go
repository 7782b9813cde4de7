package main

import (
	"cmp"
	"context"
	"log"
	"sync/atomic"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/client/lobby"
	"github.com/rally/rally/conformance/internal/games"
)

// player is one name of the line protocol, which may have one client after another.
type player struct {
	name   string
	lobby  *lobby.Lobby
	cancel context.CancelFunc
	seat   atomic.Pointer[seat]
}

func (p *player) obey(verb string, words []string) {
	switch verb {
	case "join":
		options := []client.Option{client.WithReconnect(client.Reconnect{GiveUpAfter: time.Duration(number(words[1])) * time.Millisecond})}
		if words[0] == games.Parts.Name {
			options = append(options, client.WithSchema(games.Parts.Schema))
		}
		p.join(func(ctx context.Context) (*lobby.Match, error) {
			joined, err := client.Join(ctx, words[2], options...)
			return &lobby.Match{Client: joined}, err
		})
	case "lobby":
		p.lobby = lobby.New(words[0], lobby.Options{Name: string(fromHex(words[1]))})
	case "find":
		p.join(func(ctx context.Context) (*lobby.Match, error) { return p.lobby.FindMatch(ctx, words[0]) })
	case "cancel":
		p.cancel()
	case "create":
		p.join(func(ctx context.Context) (*lobby.Match, error) { return p.lobby.CreateRoom(ctx, words[0]) })
	case "enter":
		p.join(func(ctx context.Context) (*lobby.Match, error) { return p.lobby.JoinRoom(ctx, words[0]) })
	case "rejoin":
		p.join(p.rejoin)
	default:
		p.seat.Load().obey(verb, words)
	}
}

func (p *player) rejoin(ctx context.Context) (*lobby.Match, error) {
	seats, err := p.lobby.Seats(ctx)
	if err != nil || len(seats) == 0 {
		return nil, cmp.Or(err, errNoSeat)
	}
	return p.lobby.Resume(ctx, seats[0])
}

func (p *player) join(connect func(context.Context) (*lobby.Match, error)) {
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	go func() {
		defer cancel()
		match, err := connect(ctx)
		if err != nil {
			write(p.name, "failed", errorName(err), "-")
			return
		}
		info := match.Info()
		s := &seat{name: p.name, client: match.Client, game: info.Game, lockstep: client.NewLockstep(match.Client, games.Tally)}
		p.seat.Store(s)
		write(p.name, "joined", info.MatchID, toHex(info.PlayerID), int(info.Seat), info.Team, cmp.Or(match.Code, "-"))
		for {
			update, err := match.Next(context.Background())
			if err != nil {
				return // The last update has told why.
			}
			if err := s.report(update); err != nil {
				log.Fatal(err)
			}
		}
	}()
}
