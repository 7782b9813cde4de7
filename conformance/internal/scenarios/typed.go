//go:build unix

package scenarios

import (
	"strconv"
	"strings"

	"github.com/rally/rally/conformance/internal/games"
	"github.com/rally/rally/conformance/internal/stage"
)

func partsAt(step int, stick games.Stick) map[uint32]string {
	view := map[uint32]string{}
	for id, part := range games.PartsAt(step, stick) {
		view[id] = part.String()
	}
	return view
}

func typedDeltas(s *stage.Scene) {
	ann := s.NewMatch("parts", 1).Play(0)
	watchUntil := func(last int) {
		ann.Ask("order", last, "-")("ok", -last, "-")
		s.Until(func() error {
			view := ann.Look()
			// The parts of a partial snapshot differ in age, so each is held to the step that it gives.
			for id, fields := range view {
				step, _, _ := strings.Cut(fields, ":")
				number, _ := strconv.Atoi(step)
				if want := games.PartsAt(max(number, 0), games.Stick{})[id].String(); fields != want {
					s.Fatalf("%s has part %d as %s, in place of %s", ann, id, stage.Brief(fields), want)
				}
			}
			return compare(ann, view, partsAt(last, games.Stick{}))
		})
	}
	watchUntil(games.TickRate)
	ann.Network.SetProfile(stage.Lossy)
	watchUntil(3 * games.TickRate)
	hashesAgreed(s, ann)
}

func typedMessages(s *stage.Scene) {
	ann := s.NewMatch("parts", 1).Play(0)
	for _, order := range []games.Order{{Count: -1}, {Count: -2_000_000_000, Text: "Bø ⚙ 🎲"}} {
		ann.Ask("order", order.Count, stage.Hex(order.Text))("ok", -order.Count, stage.Hex(order.Text))
		ann.Expect("note", -order.Count, stage.Hex(order.Text))
	}
	ann.Ask("order", 0, stage.Hex("none left"))("refused", stage.Hex("none left"))

	ann.Say("steer", -37, 100)
	awaitView(s, ann, partsAt(0, games.Stick{X: -37, Y: 100}))
	// Out of range, so it is clamped.
	ann.Say("steer", 300, -300)
	awaitView(s, ann, partsAt(0, games.Stick{X: 100, Y: -100}))
}
