//go:build unix

package scenarios

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rally/rally/conformance/internal/stage"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func guest(s *stage.Scene, name string) *stage.Player {
	p := s.NewPlayer()
	p.Say("lobby", s.Cluster.Fronts[s.Cluster.Nodes[0].Name].URL(), stage.Hex(name))
	return p
}

// meet requires two players that have begun to join to sit in one match.
func meet(s *stage.Scene, ann, bo *stage.Player, annSeat stage.Seat) {
	if boSeat := bo.Seated(); boSeat.Match != annSeat.Match || boSeat.Number == annSeat.Number || boSeat.PlayerID == annSeat.PlayerID {
		s.Fatalf("%s joined as %+v and %s as %+v, which are not two players of one match", ann, annSeat, bo, boSeat)
	}
	ann.Echoes("hello")
	bo.Hears("hello")
}

// seated waits for a player's seat, and has its match ended with the scenario.
func seated(s *stage.Scene, p *stage.Player) stage.Seat {
	seat := p.Seated()
	s.Adopt(seat.Match, "echo")
	return seat
}

func lobbyQueue(s *stage.Scene) {
	ann, bo := guest(s, "Ann").Begin("find", s.Queue), guest(s, "Bø ⚙").Begin("find", s.Queue)
	meet(s, ann, bo, seated(s, ann))
}

func lobbyCancel(s *stage.Scene) {
	waiting := func(count int32) {
		s.Eventually(fmt.Sprintf("the queue to hold %d players", count), func() bool {
			queues := stage.Call(s, s.Cluster.Control().Tickets.ListQueues, new(rallyv1.ListQueuesRequest)).GetQueues()
			return slices.ContainsFunc(queues, func(q *rallyv1.Queue) bool { return q.GetName() == s.Queue && q.GetTickets() == count })
		})
	}
	ann := guest(s, "Ann").Begin("find", s.Queue)
	waiting(1)
	ann.Say("cancel")
	ann.Fails("aborted")
	waiting(0)
}

func lobbyRoom(s *stage.Scene) {
	ann := guest(s, "Ann").Begin("create", s.Queue)
	room := seated(s, ann)
	bo := guest(s, "Bø").Begin("enter", strings.ToLower(room.Code))
	meet(s, ann, bo, room)

	cy := guest(s, "Cy")
	cy.Begin("enter", room.Code).Fails("full")
	cy.Begin("enter", "K7M4XD").Fails("notFound")
}

func lobbyRejoin(s *stage.Scene) {
	ann := guest(s, "Ann").Begin("create", s.Queue)
	before := seated(s, ann)
	ann.Echoes("before")
	ann.Say("close")
	ann.Expect("closed")

	after := ann.Begin("rejoin").Seated()
	if after.Code = before.Code; after != before {
		s.Fatalf("%s came back as %+v, and had left as %+v", ann, after, before)
	}
	ann.Send("after")
	ann.Expect("resync")
	ann.Hears("after")
}
