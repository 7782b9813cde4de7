//go:build unix

package scenarios

import (
	"github.com/rally/rally/conformance/internal/games"
	"github.com/rally/rally/conformance/internal/stage"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func protected(match *stage.Match) *rallyv1.Match {
	return match.Await("the match to have a standby", func(m *rallyv1.Match) bool {
		return m.GetState() == rallyv1.MatchState_MATCH_STATE_RUNNING && m.GetStandby() != ""
	})
}

func redirect(s *stage.Scene) {
	match := s.NewMatch("echo", 1)
	elsewhere := s.Cluster.Fronts[protected(match).GetStandby()]
	ann := match.JoinVia(match.Tokens[0], elsewhere)
	ann.Seated()
	ann.Echoes("found you")
}

func drain(s *stage.Scene) { move(s, (*testcluster.Node).Terminate) }

func kill(s *stage.Scene) { move(s, (*testcluster.Node).Kill) }

// move stops a match's owner in the middle of play. The tokens name only that node, so the clients must
// have learned of the other.
func move(s *stage.Scene, stop func(*testcluster.Node)) {
	match := s.NewMatch("echo", 2)
	owner := s.Cluster.Fronts[protected(match).GetNode()]
	ann := match.JoinVia(match.Tokens[0], owner)
	bo := match.JoinVia(match.Tokens[1], owner)
	ann.Seated()
	bo.Seated()
	held := ann.Request(games.Hold)
	ann.Hears(games.Hold)
	bo.Hears(games.Hold)
	shows(s, ann, scenery)

	talk := newTalk(s, ann, bo)
	talk.send(20)
	before := protected(match)
	talk.send(5)
	node := s.Cluster.Node(before.GetNode())
	stop(node)
	s.Eventually(node.Name+" to exit", func() bool {
		talk.send(1)
		return !node.Running()
	})
	talk.send(20)
	talk.finish()

	for _, p := range []*stage.Player{ann, bo} {
		if epoch := p.Stats().Epoch; epoch <= int(before.GetEpoch()) {
			s.Fatalf("%s gives epoch %d, and the match has moved on from %d", p, epoch, before.GetEpoch())
		}
	}
	bo.Send(games.Release)
	held("ok", stage.Hex(games.Released))
	shows(s, ann, map[uint32]games.Blob{11: {Size: 30, Seed: 1, Edits: 2}})
	steers(s, bo, 1, "onward")
}
