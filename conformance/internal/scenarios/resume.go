//go:build unix

package scenarios

import (
	"github.com/rally/rally/conformance/internal/games"
	"github.com/rally/rally/conformance/internal/stage"
)

func outage(s *stage.Scene) {
	match := s.NewMatch("echo", 2)
	ann, bo := match.Play(0), match.Play(1)
	talk := newTalk(s, ann, bo)
	talk.send(10)
	ann.Network.SetDown(true, true)
	talk.send(10)
	ann.AwaitReconnecting()
	talk.send(10)
	// Its datagrams come from another address from now on.
	ann.Network.Rebind()
	ann.Network.SetDown(false, false)
	talk.send(10)
	talk.finish()
}

// newLink takes a link away for good, with commands that have run and were not acknowledged, and others that never arrived.
func newLink(s *stage.Scene) {
	match, first, second := s.NewMatch("echo", 2), s.NewNetwork(), s.NewNetwork()
	second.SetDown(true, true)
	ann := match.JoinVia(match.Tokens[0], first, second)
	ann.Seated()
	bo := match.Play(1)
	shows(s, ann, scenery)

	talk := newTalk(s, ann, bo)
	talk.send(10)
	first.SetDown(false, true)
	talk.send(10)
	first.SetDown(true, true)
	talk.send(10)
	changed := map[uint32]games.Blob{11: {Size: 30, Seed: 1, Edits: 2}, 12: {Size: 5}}
	bo.Send(games.Show(changed))
	ann.AwaitReconnecting()
	second.SetDown(false, false)
	talk.send(10)
	talk.finish()
	sees(s, ann, changed)
	steers(s, ann, 0, "onward")
}

func giveUp(s *stage.Scene) {
	match, network, ann := s.NewMatch("echo", 1), s.NewNetwork(), s.NewPlayer()
	// On a slow machine, so short a time may run out sooner than is meant.
	s.Eventually("a join within 1.5 s", func() bool {
		outcome := ann.Begin("join", match.Game, 1500, s.Via(match.Tokens[0], network)).Outcome()
		if outcome[0] == "failed" {
			ann.Want(outcome, "failed", "unreachable", "-")
		}
		return outcome[0] == "joined"
	})
	network.SetDown(true, true)
	ann.Send("is anybody there?")
	ann.Fails("unreachable")
}

func restart(s *stage.Scene) {
	match := s.NewMatch("echo", 2)
	ann, bo := match.Play(0), match.Play(1)
	ann.Echoes("before")
	ann.Say("close")
	ann.Expect("closed")
	bo.Hears("before")
	bo.Echoes("missed")
	shows(s, bo, scenery)

	again := match.Play(0)
	again.Send("after")
	again.Expect("resync")
	again.Hears("after")
	bo.Hears("after")
	sees(s, again, scenery)
}

func overflow(s *stage.Scene) {
	match := s.NewMatch("echo", 2)
	ann, bo := match.Play(0), match.Play(1)
	unanswered := ann.Request(games.Hold)
	ann.Hears(games.Hold)
	ann.Network.SetDown(true, true)
	// An outbox holds 2 MiB, which the third of these passes.
	for range 3 {
		bo.Request(games.Flood)("ok", "-")
	}
	ann.Send("after")
	ann.Network.SetDown(false, false)

	// Some of the flood may have been on its way before the gap, and some is after it.
	pastFlood := func() stage.Line {
		line := ann.Next()
		for line.Is("event", stage.Hex(games.Flooding)) {
			line = ann.Next()
		}
		return line
	}
	ann.Want(pastFlood(), "resync")
	ann.Want(pastFlood(), "event", stage.Hex("after"))
	unanswered("lost")
	shows(s, ann, scenery)
}
