//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/cards"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/lab/s3test"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestACardGameGoesOnAfterEveryNodeWasReplaced(t *testing.T) {
	t.Parallel()
	for name, storage := range map[string]func(*testing.T) []string{
		"etcd":   func(t *testing.T) []string { return []string{"--replay-dir", t.TempDir()} },
		"folder": func(t *testing.T) []string { return []string{"--storage", t.TempDir()} },
		"S3":     func(t *testing.T) []string { return []string{"--storage", s3test.Start(t).URL("game")} },
	} {
		t.Run(name, func(t *testing.T) {
			f := startFaulty(t, testcluster.Options{Args: storage(t), Env: s3test.Env})
			id, tokens := f.create("cards", "ada", "bo")
			players := []*cardPlayer{{seated: f.join(tokens[0])}, {seated: f.join(tokens[1], client.WithTransport(client.WebSocket))}}
			for _, player := range players {
				_, err := client.Ask(player.ctx, player.Client, cards.Readies, cards.Ready{})
				f.must(err)
			}
			for _, player := range players {
				player.await("a hand", func() bool { return player.table.Playing && len(player.hand) == 5 })
				player.expected = player.hand
			}
			first, second := players[players[0].table.Turn], players[1-players[0].table.Turn]
			f.must(first.draw())

			f.stopAll()
			drawn := make(chan error)
			go func() { drawn <- second.draw() }()
			f.startAll("")
			f.must(<-drawn)
			f.must(first.draw())
			for _, player := range players {
				player.await("each card once", func() bool { return slices.Equal(player.hand, player.expected) })
			}
			if match := f.protected(id); match.GetRewinds() != 0 || f.sum("rally_wakings_total") != 1 {
				t.Errorf("after %v wakings, the match is %v", f.sum("rally_wakings_total"), match)
			}
			f.end(id)
			if report := f.verified(id); len(report.Caveats()) > 0 {
				t.Errorf("its replay:\n%s", report)
			}
			for _, node := range f.Nodes {
				if strings.Contains(node.Log(), s3test.SecretKey) {
					t.Errorf("%s logged the secret", node.Name)
				}
			}
		})
	}
}

type cardPlayer struct {
	seated
	table          cards.Table
	hand, expected []cards.Card
}

func (p *cardPlayer) draw() error {
	card, err := client.Ask(p.ctx, p.Client, cards.Draws, cards.Draw{})
	p.expected = append(slices.Clone(p.expected), card)
	return err
}

func (p *cardPlayer) await(what string, holds func() bool) {
	p.t.Helper()
	for !holds() {
		update, err := p.Next(p.ctx)
		if _, resync := update.(client.Resync); err != nil || resync {
			p.t.Fatalf("waiting for %s: %T, %v", what, update, err)
		}
		if snapshot, ok := update.(*client.Snapshot); ok {
			for _, entity := range snapshot.Entities {
				if table, ok := cards.Tables.From(entity.Data); ok {
					p.table = table
				} else if hand, ok := cards.Hands.From(entity.Data); ok {
					p.hand = hand.Cards
				}
			}
		}
	}
}

func TestAParkedMatch(t *testing.T) {
	t.Parallel()
	f, dir := startParking(t, 3)
	in := func(t *testing.T) faulty { return faulty{f.Cluster, t} }

	t.Run("is shown without waking, and wakes for a call or a player", func(t *testing.T) {
		f := in(t)
		id, token := f.parkedWith("one")
		if match := f.now(id); match.GetNode() != "" || match.GetParkTime() == nil || time.Until(match.GetWakeTime().AsTime()).Round(time.Minute) != time.Hour {
			t.Errorf("it should wake when the seat runs out, and is %v", match)
		}
		listed, err := f.matches().ListMatches(t.Context(), connect.NewRequest(&rallyv1.ListMatchesRequest{PlayerId: "ada"}))
		f.must(err)
		found, err := f.matches().FindPlayer(t.Context(), connect.NewRequest(&rallyv1.FindPlayerRequest{PlayerId: "ada"}))
		f.must(err)
		for _, match := range append(listed.Msg.GetMatches(), found.Msg.GetMatch()) {
			if len(listed.Msg.GetMatches()) != 1 || match.GetId() != id || match.GetState() != rallyv1.MatchState_MATCH_STATE_PARKED {
				t.Errorf("listed %v, and found %v", listed.Msg, found.Msg.GetMatch())
			}
		}
		if wakings, held := f.sum("rally_wakings_total"), f.sum("rally_matches"); wakings+held != 0 {
			t.Errorf("%v wakings, and %v matches on nodes", wakings, held)
		}
		added, err := f.matches().AddSeats(t.Context(), connect.NewRequest(&rallyv1.AddSeatsRequest{MatchId: id, Seats: []*rallyv1.SeatRequest{{PlayerId: "bo"}}}))
		f.must(err)
		notes := "one"
		for _, token := range []string{token, found.Msg.GetSeat().GetToken(), added.Msg.GetSeats()[0].GetToken()} {
			f.parked(id)
			player := f.join(token)
			notes += ",more"
			player.note("more", notes)
			player.Close()
		}
		f.parked(id)
		testcluster.Eventually(t, "one checkpoint", func() bool { return len(checkpointsOf(dir, id)) == 1 })
		f.end(id)
		if said := f.reports(); !slices.Contains(said, "ended_by_api: "+notes) {
			t.Errorf("its last step said %q", said)
		}
		testcluster.Eventually(t, "no checkpoint", func() bool { return len(checkpointsOf(dir, id)) == 0 })
		if report := f.verified(id); len(report.Caveats()) > 0 || len(report.Epochs) < 5 {
			t.Errorf("its replay:\n%s", report)
		}
	})

	t.Run("wakes for its timer, in the right tick", func(t *testing.T) {
		f := in(t)
		id, _ := f.parkedWith("alarm 180")
		testcluster.Eventually(t, "the alarm", func() bool { return slices.Contains(f.reports(), "0 ticks late") })
		f.end(id)
	})

	t.Run("takes its last step when parkFor runs out", func(t *testing.T) {
		f := in(t)
		created, err := f.matches().CreateMatch(t.Context(), connect.NewRequest(&rallyv1.CreateMatchRequest{
			Game: "diary", Seats: []*rallyv1.SeatRequest{{PlayerId: "cy"}}, Lifetime: &rallyv1.Lifetime{ParkFor: durationpb.New(time.Second)},
		}))
		f.must(err)
		result := f.result(created.Msg.GetMatch().GetId())
		if result.GetReason() != rallyv1.EndReason_END_REASON_ABANDONED || !slices.Contains(f.reports(), "abandoned: ") {
			t.Errorf("its result is %v", result)
		}
	})

	t.Run("is paged with the live ones, and found by each of a full house", func(t *testing.T) {
		f := in(t)
		var crowd, ids []string
		for i := range game.MaxSeats - 2 {
			crowd = append(crowd, fmt.Sprint("player/", i))
		}
		for i := range 7 {
			id, tokens := f.create("diary", crowd...)
			if ids = append(ids, id); i%3 == 1 {
				f.join(tokens[0])
			} else {
				f.parked(id)
			}
		}
		for _, request := range []*rallyv1.ListMatchesRequest{{PageSize: 2}, {PageSize: 1, PlayerId: crowd[len(crowd)-1]}} {
			var listed []string
			for more := true; more; more = request.PageToken != "" {
				page, err := f.matches().ListMatches(t.Context(), connect.NewRequest(request))
				f.must(err)
				for _, match := range page.Msg.GetMatches() {
					listed = append(listed, match.GetId())
				}
				request.PageToken = page.Msg.GetNextPageToken()
			}
			if !slices.Equal(listed, ids) {
				t.Errorf("%v listed %v, and not %v", request, listed, ids)
			}
		}
		for _, id := range slices.Backward(ids) {
			found, err := f.matches().FindPlayer(t.Context(), connect.NewRequest(&rallyv1.FindPlayerRequest{PlayerId: crowd[100]}))
			if err != nil || found.Msg.GetMatch().GetId() != id {
				t.Fatalf("the newest is %s, and FindPlayer gave %v, %v", id, found, err)
			}
			f.end(id)
		}
	})
}

func TestAMatchGoesBackWhenBothItsNodesDie(t *testing.T) {
	t.Parallel()
	f, dir := startParking(t, 3)
	id, tokens := f.create("diary", "ada")
	ada := f.join(tokens[0])
	ada.note("report kept", "report kept")
	f.awaitStored(dir, id, "report kept")

	mend := f.breakStorage(dir)
	ada.note("report lost", "report kept,report lost")
	testcluster.Eventually(t, "both reports", func() bool { return len(f.reports()) == 2 })
	match := f.protected(id)
	owner, standby := f.Node(match.GetNode()), f.Node(match.GetStandby())
	standby.Pause()
	owner.Kill()
	standby.Kill()
	mend()

	for resynced := false; !resynced; {
		update, err := ada.Next(ada.ctx)
		f.must(err)
		_, resynced = update.(client.Resync)
	}
	ada.note("report anew", "report kept,rewound,report anew")
	if match := f.now(id); match.GetRewinds() != 1 || f.sum("rally_rewinds_total") != 1 {
		t.Errorf("the match is %v", match)
	}
	f.end(id)
	if said := f.reports(); !slices.Equal(said[:3], []string{"kept", "lost", "anew"}) || len(said) != 4 {
		t.Errorf("the reports are %q", said)
	}
	if report := f.verified(id); len(report.Rewinds) != 1 {
		t.Errorf("its replay:\n%s", report)
	}
}
