//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const keyedCreation = `{"key":"before the upgrade","game":"probe","seats":[{"playerId":"ada"}]}`

// stored is what a cluster was left with, as its API showed it then.
type stored struct {
	// ended has two matches, and cursor stands between their results.
	ended  []*rallyv1.Match
	cursor string
	// running was made by keyedCreation. Its player stays connected, so that the seat does not run out.
	running *rallyv1.CreateMatchResponse
	waiting *rallyv1.Ticket
}

func storeOneOfEach(r apiRig) (s stored) {
	s.ended = append(s.ended, r.playAndEnd())
	testcluster.Eventually(r, "the first result", func() bool { return len(r.results("").GetResults()) == 1 })
	s.cursor = r.results("").GetCursor()
	s.ended = append(s.ended, r.playAndEnd())
	s.running = r.create(keyedCreation)
	r.echo(s.running, "before")
	s.waiting = r.getTicket(r.ticket("duel", "early"))
	return s
}

func (s stored) check(r apiRig) {
	r.run("match records", func(r apiRig) {
		listed := r.list(`{"includeEnded":true}`).GetMatches()
		for _, was := range s.ended {
			r.keeps(was.ProtoReflect(), r.get(was.GetId()).ProtoReflect())
			if !slices.ContainsFunc(listed, func(m *rallyv1.Match) bool { return m.GetId() == was.GetId() }) {
				r.Errorf("%s is not listed", was.GetId())
			}
		}
	})
	r.run("a cursor", func(r apiRig) {
		results := r.results(s.cursor).GetResults()
		if len(results) < 2 {
			r.Fatalf("after the cursor come %v, want the second match's result and the bots'", results)
		}
		r.keeps(s.ended[1].GetResult().ProtoReflect(), results[0].ProtoReflect())
	})
	r.run("an idempotency key", func(r apiRig) {
		if again := r.create(keyedCreation).GetMatch(); again.GetId() != s.running.GetMatch().GetId() {
			r.Errorf("the key made another match: %v", again)
		}
	})
	r.run("a token", func(r apiRig) { r.echo(s.running, "after") })
	r.run("a waiting ticket", func(r apiRig) {
		r.keeps(s.waiting.ProtoReflect(), r.getTicket(s.waiting.GetId()).ProtoReflect())
		late := r.matched(r.ticket("duel", "late"))
		early := r.matched(s.waiting.GetId())
		if early.GetMatchId() != late.GetMatchId() {
			r.Fatalf("%v and %v are not in one match", early, late)
		}
		r.join(early.GetSeats()[0].GetToken())
	})
	r.run("a replay", func(r apiRig) { r.verifies(s.ended[0].GetId(), "--strict") })
	// A kill may leave a gap in a replay, so this one is not strict.
	r.run("a replay that both builds wrote", func(r apiRig) { r.verifies(r.end(s.running.GetMatch().GetId()).GetId(), "--strict=false") })
}

// playAndEnd returns a match that ran for long enough to have a hash in its replay.
func (r apiRig) playAndEnd() *rallyv1.Match {
	created := r.create(`{"game":"probe","seats":[{"playerId":"bob"}],"params":{"snapshotHz":30}}`)
	id := created.GetMatch().GetId()
	r.echo(created, "hello")
	testcluster.Eventually(r, "a second of play", func() bool { return r.get(id).GetTick() > 70 })
	r.end(id)
	return r.get(id)
}

// echo joins a probe match's first seat, and gets a command back.
func (r apiRig) echo(created *rallyv1.CreateMatchResponse, command string) {
	r.Helper()
	player := seated{r.join(created.GetSeats()[0].GetToken()), r.T, r.patiently()}
	player.send(command)
	// A client that takes over a seat starts with a resync, which expect would refuse.
	for {
		update, err := player.Next(player.ctx)
		if err != nil {
			r.Fatalf("waiting for %q: %v", command, err)
		}
		if event, ok := update.(client.Event); ok && string(event.Payload) == command {
			return
		}
	}
}

func (r apiRig) getTicket(id string) *rallyv1.Ticket {
	r.Helper()
	return apiCall[rallyv1.GetTicketResponse](r, "TicketService/GetTicket", fmt.Sprintf(`{"ticketId":%q}`, id)).GetTicket()
}

// keeps checks the fields that were set. A later release may set more.
func (r apiRig) keeps(was, is protoreflect.Message) {
	r.Helper()
	for field, value := range was.Range {
		switch got := is.Get(field); {
		case field.Message() == nil || field.IsMap():
			if !value.Equal(got) {
				r.Errorf("%s was %v, and is %v", field.FullName(), value, got)
			}
		case !field.IsList():
			r.keeps(value.Message(), got.Message())
		case value.List().Len() != got.List().Len():
			r.Errorf("%s had %d items, and has %d", field.FullName(), value.List().Len(), got.List().Len())
		default:
			for i := range value.List().Len() {
				r.keeps(value.List().Get(i).Message(), got.List().Get(i).Message())
			}
		}
	}
}

// verifies fetches a replay and runs it again with the current build. The first epoch, which the release
// recorded, must be in it.
func (r apiRig) verifies(id, strictness string) {
	r.Helper()
	file := filepath.Join(r.TempDir(), "match.replay")
	if output, err := r.CommandOf(testcluster.Binary(r), "match", "replay", id, "--output", file).CombinedOutput(); err != nil {
		r.Fatalf("fetch the replay: %v: %s", err, output)
	}
	output, err := testcluster.Command(r, "replay", "verify", file, strictness).CombinedOutput()
	if err != nil || !regexp.MustCompile(`epochs \[1\b.*\n(?s:.*)verified \d{2,} ticks and [1-9]\d* hash`).Match(output) {
		r.Errorf("verify the replay: %v: %s", err, output)
	}
}
