//go:build unix

package scenarios

import (
	"fmt"
	"strings"

	"github.com/rally/rally/conformance/internal/games"
	"github.com/rally/rally/conformance/internal/stage"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/lab/netsim"
)

func seats(s *stage.Scene) {
	match := s.NewMatch("echo", 2)
	var players []*stage.Player
	for number, token := range match.Tokens {
		p := match.Join(token)
		seat := p.Seated()
		if want := (stage.Seat{Match: match.ID, PlayerID: stage.PlayerIDs[number], Number: number, Team: number + 3, Code: seat.Code}); seat != want {
			s.Fatalf("%s joined as %+v, in place of %+v", p, seat, want)
		}
		p.Want(p.Take("round"), "round", 1)
		players = append(players, p)
	}
	players[0].Send(games.NextRound, "hello")
	for _, p := range players {
		p.Want(p.Take("round"), "round", 2)
		p.Hears("hello")
	}
}

func input(s *stage.Scene) {
	ann := s.NewMatch("echo", 2).Play(1)
	steers(s, ann, 1, "left")
	ann.Say("input", stage.Hex(noise(game.MaxInput+1)))
	ann.Take("declined")
	// The server takes no inputs that are marked for an earlier round.
	ann.Send(games.NextRound)
	ann.Want(ann.Take("round"), "round", 1)
	ann.Want(ann.Take("round"), "round", 2)
	steers(s, ann, 1, noise(game.MaxInput))
}

func spectator(s *stage.Scene) {
	match := s.NewMatch("echo", 1)
	ann, watcher := match.Play(0), match.Join(match.Spectate())
	if seat := watcher.Seated(); seat.Number != int(game.Spectator) {
		s.Fatalf("%s is a spectator, and joined in seat %d", watcher, seat.Number)
	}
	for _, verb := range []string{"send", "input"} {
		watcher.Say(verb, stage.Hex("me too"))
		watcher.Take("declined")
	}
	shows(s, ann, scenery)
	sees(s, watcher, scenery)
	ann.Echoes("hello")
	watcher.Hears("hello")
}

func leave(s *stage.Scene) {
	match := s.NewMatch("echo", 2)
	ann, bo := match.Play(0), match.Play(1)
	// More than a packet holds, or a tick takes.
	var farewells []string
	for i := range 100 {
		farewells = append(farewells, fmt.Sprint("farewell ", i, strings.Repeat("!", 100)))
	}
	ann.Send(farewells...)
	ann.Say("leave")
	bo.Hears(farewells...)
	bo.Hears(games.Left(0, game.Quit))
	ann.Take("closed")
	match.Join(match.Tokens[0]).Fails("seatGone")
}

func end(s *stage.Scene) {
	// The second is too long for the packet that ends a match.
	for _, result := range []string{`{"winner":"Bø"}`, `{"log":"` + strings.Repeat("x", 3000) + `"}`} {
		ann := s.NewMatch("echo", 1).Play(0)
		unanswered := ann.Request(games.Hold)
		ann.Hears(games.Hold)
		last := noise(20_000)
		ann.Send(last, games.End+result)
		ann.Hears(last)
		ann.Expect("ended", "finished", stage.Hex(result))
		unanswered("closed")
	}
}

func udpBlocked(s *stage.Scene) {
	match, network := s.NewMatch("echo", 1), s.NewNetwork()
	network.SetProfile(netsim.Profile{MaxPayload: 1})
	ann := match.JoinVia(match.Tokens[0], network)
	ann.Seated()
	ann.Echoes(noise(3000))
	shows(s, ann, scenery)
}
