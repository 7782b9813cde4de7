//go:build unix

package scenarios

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rally/rally/conformance/internal/games"
	"github.com/rally/rally/conformance/internal/stage"
	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// remint gives a token for the same seat, from a cluster key and with an expiry. It names no endpoint.
func remint(s *stage.Scene, text, key string, expires time.Time) string {
	own, err := keyring.New(testcluster.ClusterKey)
	s.Must(err)
	seat, err := token.Parse(text)
	s.Must(err)
	entitlement, err := token.Verify(own, seat)
	s.Must(err)
	signer, err := keyring.New(key)
	s.Must(err)
	entitlement.Expires = expires
	return token.Mint(signer, entitlement, nil)
}

func badToken(s *stage.Scene) {
	match := s.NewMatch("echo", 1)
	for _, text := range []string{"nonsense", "rally1.damaged"} {
		s.NewPlayer().Join(match.Game, text).Fails("badToken")
	}
	match.Join(remint(s, match.Tokens[0], strings.Repeat("another cluster ", 2), time.Time{})).Fails("badToken")
}

func expired(s *stage.Scene) {
	match := s.NewMatch("echo", 1)
	match.Join(remint(s, match.Tokens[0], testcluster.ClusterKey, time.Now().Add(-time.Hour))).Fails("expired")
}

func seatGone(s *stage.Scene) {
	match := s.NewMatch("echo", 2)
	ann := match.Play(0)
	stage.Call(s, s.Cluster.Control().Matches.RemoveSeat, &rallyv1.RemoveSeatRequest{MatchId: match.ID, PlayerId: stage.PlayerIDs[0]})
	ann.Fails("seatGone")
	match.Join(match.Tokens[0]).Fails("seatGone")
}

func replaced(s *stage.Scene) {
	match := s.NewMatch("echo", 1)
	first := match.Play(0)
	second := match.Play(0)
	first.Fails("replaced")
	shows(s, second, scenery)
}

func matchOver(s *stage.Scene) {
	end := func(match *stage.Match) {
		stage.Call(s, s.Cluster.Control().Matches.EndMatch, &rallyv1.EndMatchRequest{MatchId: match.ID})
	}
	// For a while the last owner opens the link and refuses the claim. Any other node refuses the link.
	over := s.NewMatch("echo", 1)
	end(over)
	for _, front := range s.Cluster.Fronts {
		over.JoinVia(over.Tokens[0], front).Fails("matchOver")
	}

	// This one ends while its player is away. The owner would still hand over the end, so it must go.
	match := s.NewMatch("echo", 1)
	ann := s.NewPlayer().Join(match.Game, match.Tokens[0])
	ann.Seated()
	before := protected(match)
	for _, front := range s.Cluster.Fronts {
		front.SetDown(true, true)
	}
	end(match)
	s.Cluster.Node(before.GetNode()).Kill()
	s.Cluster.Fronts[before.GetStandby()].SetDown(false, false)
	if reason := ann.Fails("matchOver"); reason != "ended_by_api" {
		s.Fatalf("the match ended as ended_by_api, and the client says %s", reason)
	}
}

func wrongVersion(s *stage.Scene) {
	match := s.NewMatch("echo", 1)
	match.JoinVia(match.Tokens[0], s.NewFutureNetwork()).Fails("wrongVersion")
}

// full counts on the cluster's limit of one spectator.
func full(s *stage.Scene) {
	match := s.NewMatch("echo", 1)
	match.Join(match.Spectate()).Seated()
	match.Join(match.Spectate()).Fails("full")
}

func cannotWake(s *stage.Scene) {
	match := s.NewMatchWith("echo", 1, &rallyv1.Lifetime{ParkFor: durationpb.New(time.Hour)})
	ann := match.Play(0)
	ann.Send(games.Brittle, games.Sleep)
	ann.Echoes("good night")
	ann.Say("close")
	ann.Expect("closed")
	match.Await("the match to park", func(m *rallyv1.Match) bool { return m.GetState() == rallyv1.MatchState_MATCH_STATE_PARKED })
	match.Join(match.Tokens[0]).Fails("cannotWake")
}

func unreachable(s *stage.Scene) {
	match, network := s.NewMatch("echo", 1), s.NewNetwork()
	network.SetDown(true, true)
	s.NewPlayer().Begin("join", match.Game, 500, s.Via(match.Tokens[0], network)).Fails("unreachable")
}
