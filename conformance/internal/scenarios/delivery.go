//go:build unix

package scenarios

import (
	"time"

	"github.com/rally/rally/conformance/internal/games"
	"github.com/rally/rally/conformance/internal/stage"
	"github.com/rally/rally/game"
)

func loss(s *stage.Scene) {
	match := s.NewMatch("echo", 2)
	var players []*stage.Player
	for _, token := range match.Tokens {
		network := s.NewNetwork()
		network.SetProfile(stage.Lossy)
		players = append(players, match.JoinVia(token, network))
	}
	for _, p := range players {
		p.Seated()
	}
	talk := newTalk(s, players...)
	talk.send(200)
	talk.finish()
}

func largeMessages(s *stage.Scene) {
	ann := s.NewMatch("echo", 1).Play(0)
	ann.Send(noise(game.MaxMessage + 1))
	ann.Take("declined")
	ann.Echoes(noise(game.MaxMessage))

	ann.Network.SetProfile(stage.Lossy)
	// A fragment has 1,000 bytes.
	commands := []string{noise(999), noise(1000), "", noise(1001), noise(12_000), noise(1), noise(2000), noise(2001)}
	ann.Send(commands...)
	ann.Hears(commands...)
}

func largeSnapshots(s *stage.Scene) {
	ann := s.NewMatch("echo", 1).Play(0)
	view := map[uint32]games.Blob{5: {}, 6: {Size: 3000}, 1<<32 - 1: {Size: 1}}
	for id := range uint32(60) {
		view[100+id*id] = games.Blob{Size: 1 + 3*int(id), Seed: int(id)}
	}
	shows(s, ann, view)
	// Too large for any one snapshot, so it comes in pieces.
	view[7] = games.Blob{Size: 60_000}
	shows(s, ann, view)

	ann.Network.SetProfile(stage.Lossy)
	view[6], view[7] = games.Blob{Size: 9000, Seed: 1}, games.Blob{Size: 60_000, Edits: 20}
	delete(view, 100)
	shows(s, ann, view)
	shows(s, ann, scenery)
}

func requests(s *stage.Scene) {
	match := s.NewMatch("echo", 2)
	ann, bo := match.Play(0), match.Play(1)
	held := ann.Request(games.Hold)
	ann.Hears(games.Hold)

	// These are answered before the one that was asked first.
	large, empty := ann.Request(games.Reply+noise(5000)), ann.Request(games.Reply)
	refused, rejected := ann.Request(games.Refuse+"it is Bø's turn"), ann.Request(games.Panic)
	large("ok", stage.Hex(noise(5000)))
	empty("ok", "-")
	refused("refused", stage.Hex("it is Bø's turn"))
	rejected("rejected")

	ann.Network.SetDown(true, true)
	ann.AwaitReconnecting()
	queued := ann.Request(games.Reply + "late")
	bo.Hears(games.Hold)
	bo.Send(games.Release)
	bo.Echoes("meanwhile")
	ann.Network.SetDown(false, false)
	held("ok", stage.Hex(games.Released))
	queued("ok", stage.Hex("late"))
	ann.Hears("meanwhile")

	unanswered := ann.Request(games.Hold)
	ann.Hears(games.Hold)
	ann.Say("close")
	unanswered("closed")
}

func sleep(s *stage.Scene) {
	ann := s.NewMatch("echo", 1).Play(0)
	steers(s, ann, 0, "awake")
	ann.Send(games.Sleep)
	// A client that took the silence for a fault would reconnect in each such span. A slow machine spoils only some.
	s.Eventually("a second of sleep in which the client neither sends an input nor reconnects", func() bool {
		ann.AwaitConnected()
		sent, outages := ann.Stats().InputsSent, ann.Outages()
		time.Sleep(time.Second)
		return ann.Stats().InputsSent == sent && ann.Outages() == outages
	})
	ann.Echoes("still there")

	// No later tick makes up for a snapshot that is lost now.
	ann.Network.SetProfile(stage.Lossy)
	ann.Send(games.Show(map[uint32]games.Blob{9: {Size: 6000}}))
	want := map[uint32]string{0: stage.Hex("awake"), 9: stage.Hex(games.Blob{Size: 6000}.Data())}
	awaitView(s, ann, want)
	ann.Network.SetProfile(stage.Clean)

	// An input that is set in sleep goes out once the match ticks.
	ann.Say("input", stage.Hex("again"))
	ann.Send(games.Wake)
	want[0] = stage.Hex("again")
	awaitView(s, ann, want)
	hashesAgreed(s, ann)
}
