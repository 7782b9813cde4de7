//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func (r apiRig) ticket(queue, player string) string {
	r.Helper()
	body := fmt.Sprintf(`{"key":%q,"queue":%q,"players":[{"playerId":%[1]q,"skill":1500}],"latencies":{"eu":20}}`, player, queue)
	return apiCall[rallyv1.CreateTicketResponse](r, "TicketService/CreateTicket", body).GetTicket().GetId()
}

func (r apiRig) matched(id string) (ticket *rallyv1.Ticket) {
	r.Helper()
	stream, err := r.typed().Tickets.WatchTicket(r.patiently(), connect.NewRequest(&rallyv1.WatchTicketRequest{TicketId: id}))
	if err != nil {
		r.Fatal(err)
	}
	defer stream.Close()
	for stream.Receive() {
		ticket = stream.Msg().GetTicket()
	}
	if ticket.GetState() != rallyv1.TicketState_TICKET_STATE_MATCHED {
		r.Fatalf("the ticket is %v: %v", ticket, stream.Err())
	}
	return ticket
}

func TestMatchmaker(t *testing.T) {
	t.Parallel()
	r := startAPIRig(t, testcluster.Options{Config: `
queues:
  duel: {game: probe, teams: 2, teamSize: 1}
  open: {game: probe, teams: 3, teamSize: 1, minPlayers: 1, backfill: true}
` + neverOverloaded + "  match: {seatClaim: 1h}\n"})

	r.run("two tickets become a match that can be joined", func(r apiRig) {
		gone := r.ticket("duel", "gone")
		r.fails("TicketService/CreateTicket", `{"queue":"open","players":[{"playerId":"gone"}]}`, "already_exists", gone)
		testcluster.Eventually(r, "the queue shows its depth", func() bool {
			return apiCall[rallyv1.ListQueuesResponse](r, "TicketService/ListQueues", `{}`).GetQueues()[0].GetTickets() == 1
		})
		if reply := r.post("TicketService/CancelTicket", `{"ticketId":"`+gone+`"}`); !strings.Contains(reply.Body, "CANCELLED") {
			r.Errorf("got %+v", reply)
		}
		first, second := r.ticket("duel", "a/1"), r.ticket("duel", "b 2")
		a, b := r.matched(first), r.matched(second)
		if a.GetMatchId() != b.GetMatchId() || len(a.GetSeats()) != 1 || a.GetSeats()[0].GetTeam() == b.GetSeats()[0].GetTeam() {
			r.Fatalf("got %v and %v", a, b)
		}
		r.join(a.GetSeats()[0].GetToken())
		r.join(b.GetSeats()[0].GetToken())
		r.end(a.GetMatchId())
	})
	r.run("backfill comes before a new match", func(r apiRig) {
		id := r.matched(r.ticket("open", "c")).GetMatchId()
		defer r.end(id)
		for _, ticket := range []string{r.ticket("open", "d"), r.ticket("open", "e")} {
			late := r.matched(ticket)
			if late.GetMatchId() != id {
				r.Fatalf("%v is not in %s", late, id)
			}
			r.join(late.GetSeats()[0].GetToken())
		}
		apiCall[rallyv1.RemoveSeatResponse](r, "MatchService/RemoveSeat", `{"matchId":"`+id+`","playerId":"c"}`)
		if heir := r.matched(r.ticket("open", "f")); heir.GetMatchId() != id || heir.GetSeats()[0].GetTeam() != 0 {
			r.Errorf("%v did not take the seat that was left", heir)
		}
	})
	r.run("when its node dies, each player ends in exactly one match", func(r apiRig) {
		var tickets []string
		for i := range 20 {
			if tickets = append(tickets, r.ticket("duel", fmt.Sprint("p", i))); i == 9 {
				r.Nodes[slices.IndexFunc(r.Nodes, func(node *testcluster.Node) bool { return strings.Contains(node.Log(), "runs the matchmaker") })].Kill()
			}
		}
		promised := map[string]string{}
		for _, id := range tickets {
			ticket := r.matched(id)
			promised[ticket.GetSeats()[0].GetPlayerId()] = ticket.GetMatchId()
		}
		for _, match := range r.list(`{"queue":"duel"}`).GetMatches() {
			for _, seat := range match.GetSeats() {
				if promised[seat.GetPlayerId()] != match.GetId() {
					r.Errorf("%s also has a seat in %s", seat.GetPlayerId(), match.GetId())
				}
				delete(promised, seat.GetPlayerId())
			}
		}
		if len(promised) > 0 {
			r.Errorf("these have no seat: %v", promised)
		}
	})
	r.run("a region is asked for, or found by latency", func(r apiRig) {
		far := r.Add(testcluster.NodeOptions{Args: []string{"--region", "eu"}})
		asked := r.create(`{"game":"probe","region":"eu","gameVersion":1}`).GetMatch()
		r.fails("TicketService/CreateTicket", `{"queue":"duel","players":[{"playerId":"x"}],"latencies":{"us":20}}`, "invalid_argument", "latencies")
		r.ticket("duel", "g")
		found := r.get(r.matched(r.ticket("duel", "h")).GetMatchId())
		for _, match := range []*rallyv1.Match{asked, found} {
			if r.end(match.GetId()); match.GetNode() != far.Name || match.GetRegion() != "eu" {
				r.Errorf("got %v", match)
			}
		}
		if out, err := r.Command("drain", far.Name, "--wait", "1m").CombinedOutput(); err != nil || far.Wait() != nil {
			r.Errorf("rally drain: %v: %s", err, out)
		}
	})
}
