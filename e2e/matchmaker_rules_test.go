//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// party queues some players, with more fields of the request.
func (r apiRig) party(queue, more string, players ...string) string {
	r.Helper()
	body := fmt.Sprintf(`{"queue":%q,"players":[{"playerId":"%s"}]%s}`, queue, strings.Join(players, `"},{"playerId":"`), more)
	return apiCall[rallyv1.CreateTicketResponse](r, "TicketService/CreateTicket", body).GetTicket().GetId()
}

// solo returns the match that a player is put in, and the token.
func (r apiRig) solo(queue, more, player string) (id, token string) {
	r.Helper()
	ticket := r.matched(r.party(queue, more, player))
	return ticket.GetMatchId(), ticket.GetSeats()[0].GetToken()
}

func TestWhoMeetsWhom(t *testing.T) {
	t.Parallel()
	r := startAPIRig(t, testcluster.Options{Nodes: 2, Games: innGames, Config: `
queues:
  trios: {game: inn, teams: 2, teamSize: 3}
  loose: {game: inn, teams: 2, teamSize: 3, minPlayers: 2}
  open: &open {game: inn, teams: 8, teamSize: 1, minPlayers: 1, backfill: true}
  strict: *open
  typed: {<<: *open, params: {pin: 0123, day: 2026-03-14, id: 76561197960265729}, lifetime: {seatHold: 50ms}}
  arena: {<<: *open, game: arena, params: {pauseSeconds: 2}}
` + neverOverloaded})

	r.run("a pair does not keep two trios apart", func(r apiRig) {
		r.party("trios", "", "a1", "a2")
		first, second := r.party("trios", "", "b1", "b2", "b3"), r.party("trios", "", "c1", "c2", "c3")
		if r.matched(first).GetMatchId() != r.matched(second).GetMatchId() {
			r.Error("the trios are in two matches")
		}
	})

	r.run("a party waits for an opponent", func(r apiRig) {
		pair := r.party("loose", "", "d1", "d2")
		r.solo("open", `,"attributes":{"only":"a pass has run"}`, "witness")
		opponent := r.matched(r.party("loose", "", "e"))
		if ticket := r.matched(pair); ticket.GetMatchId() != opponent.GetMatchId() || ticket.GetSeats()[0].GetTeam() == opponent.GetSeats()[0].GetTeam() {
			r.Errorf("the pair has %v, and its opponent %v", ticket, opponent)
		}
	})

	r.run("attributes must agree, also in backfill", func(r apiRig) {
		const ranked, casual = `,"attributes":{"mode":"ranked","client":"2"}`, `,"attributes":{"mode":"casual","client":"2"}`
		first, _ := r.solo("strict", ranked, "f")
		other, _ := r.solo("strict", casual, "g")
		plain, _ := r.solo("strict", "", "h")
		again, _ := r.solo("strict", ranked, "i")
		if first == other || plain == first || plain == other || again != first || r.get(first).GetAttributes()["mode"] != "ranked" {
			r.Errorf("the matches are %s, %s, %s and %s", first, other, plain, again)
		}
	})

	r.run("a removed player gets another match", func(r apiRig) {
		id, _ := r.solo("open", "", "keeper")
		_, token := r.solo("open", "", "by-game")
		r.solo("open", "", "by-api")
		_, _ = r.join(token).Send([]byte("leave"))
		apiCall[rallyv1.RemoveSeatResponse](r, "MatchService/RemoveSeat", `{"matchId":"`+id+`","playerId":"by-api"}`)
		testcluster.Eventually(r, "the seat to open", func() bool { return !r.lists(`{"playerId":"by-game"}`, id) })
		for player, welcome := range map[string]bool{"by-game": false, "by-api": false, "stranger": true} {
			if next, _ := r.solo("open", "", player); (next == id) != welcome {
				r.Errorf("%s got the match %s, and the first is %s", player, next, id)
			}
		}
	})

	r.run("a queue's params and lifetime, and a ticket's data, reach the game", func(r apiRig) {
		queue := func(player string) string {
			body := fmt.Sprintf(`{"queue":"typed","players":[{"playerId":%q,"data":{"name":%[1]q}}]}`, player)
			return r.matched(apiCall[rallyv1.CreateTicketResponse](r, "TicketService/CreateTicket", body).GetTicket().GetId()).GetSeats()[0].GetToken()
		}
		first, backfilled := r.join(queue("j")), r.join(queue("k"))
		r.hears(backfilled, `j came{"name":"j"}`+"\n"+`k came{"name":"k"}`)
		if state := r.ask(first, "look"); state.Params != `{"day":"2026-03-14","id":76561197960265729,"pin":"0123"}` {
			r.Errorf("the params are %s", state.Params)
		}
		match := apiCall[rallyv1.FindPlayerResponse](r, "MatchService/FindPlayer", `{"playerId":"j"}`).GetMatch()
		backfilled.Close()
		r.hears(first, "k left by timed_out")
		if tick := r.get(match.GetId()).GetTick(); tick > 25*60 {
			r.Errorf("the seat was held until tick %d", tick)
		}
	})

	r.run("arena's winner banner takes nobody", func(r apiRig) {
		id, winner := r.solo("arena", "", "winner")
		_, token := r.solo("arena", "", "quitter")
		r.join(winner)
		quitter := r.join(token)
		from := r.get(id).GetTick()
		testcluster.Eventually(r, "the countdown to begin", func() bool { return r.get(id).GetTick() > from+2 })
		if err := quitter.Leave(r.patiently()); err != nil {
			r.Fatal(err)
		}
		testcluster.Eventually(r, "the banner", func() bool { return !r.lists(`{"minOpenSeats":1}`, id) })
		banner := r.get(id)
		if next, _ := r.solo("arena", "", "newcomer"); next == id || !banner.GetLocked() {
			r.Errorf("the newcomer got %s, during %v", next, banner)
		}
	})
}
