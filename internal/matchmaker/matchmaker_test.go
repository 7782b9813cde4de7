package matchmaker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func open(q *Queue) { q.Teams, q.MinPlayers, q.Backfill = 3, 1, true }

func TestANodeThatDiesWhileFormingLeavesEachPlayerInOneMatch(t *testing.T) {
	for _, step := range []string{"before create", "after create"} {
		t.Run(step, func(t *testing.T) {
			r := newRig(t, nil)
			reached, _ := r.holdAt(step)
			die := r.node()
			a, b := r.queue("a"), r.queue("b")
			<-reached
			die()
			r.node()
			r.queue("c")
			r.closes(r.queue("d"), matched)
			if r.closes(a, matched).GetMatchId() != r.closes(b, matched).GetMatchId() {
				t.Error("the pair was split")
			}
			r.wantLineups("ab cd")
		})
	}
}

func TestANodeThatDiesWhileBackfillingLeavesThePlayerInOneSeat(t *testing.T) {
	for _, step := range []string{"before add", "after add"} {
		t.Run(step, func(t *testing.T) {
			r := newRig(t, open)
			reached, _ := r.holdAt(step)
			die := r.node()
			r.closes(r.queue("a"), matched)
			b := r.queue("b")
			<-reached
			die()
			r.node()
			r.closes(b, matched)
			r.wantLineups("ab")
		})
	}
}

func TestAfterAFailedPlacementTicketsWaitAsOldAsTheyWere(t *testing.T) {
	r := newRig(t, nil)
	var room, refusals atomic.Int32
	r.hook.Store(new(func(_ context.Context, step string) error {
		if step == "before create" && !room.CompareAndSwap(1, 0) {
			refusals.Add(1)
			return cluster.ErrNoRoom
		}
		return nil
	}))
	r.node()
	a := r.queue("a")
	before, _ := r.Get(t.Context(), a)
	r.queue("b")
	r.eventually("placement has failed twice", func() bool { return refusals.Load() >= 2 })
	if ticket, err := r.Get(t.Context(), a); ticket.GetState() != waiting {
		t.Fatalf("the ticket is %v, %v", ticket, err)
	}
	r.queue("c")
	room.Store(1)
	if after := r.closes(a, matched); after.GetCreatedUnixMs() != before.GetCreatedUnixMs() {
		t.Error("the ticket's age changed")
	}
	r.wantLineups("ab")
}

func TestCancellingWhileAMatchFormsGivesAllOfItOrNone(t *testing.T) {
	for step, want := range map[string]struct {
		state   storev1.TicketState
		lineups string
	}{"before create": {cancelled, "bc"}, "after create": {matched, "ab"}} {
		t.Run(step, func(t *testing.T) {
			r := newRig(t, nil)
			reached, release := r.holdAt(step)
			r.node()
			a, b := r.queue("a"), r.queue("b")
			<-reached
			if ticket, err := r.Cancel(t.Context(), a); ticket.GetState() != want.state {
				t.Errorf("Cancel gave %v, %v", ticket, err)
			}
			release()
			r.queue("c")
			r.closes(b, matched)
			r.wantLineups(want.lineups)
		})
	}
}

func TestCancellingDuringABackfillWaitsForItsOutcome(t *testing.T) {
	r := newRig(t, open)
	reached, release := r.holdAt("after add")
	r.node()
	r.closes(r.queue("a"), matched)
	b := r.queue("b")
	<-reached
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if ticket, err := r.Cancel(brief, b); err == nil {
		t.Errorf("Cancel gave %v before the outcome was known", ticket)
	}
	release()
	if ticket, err := r.Cancel(t.Context(), b); ticket.GetState() != matched {
		t.Errorf("Cancel gave %v, %v", ticket, err)
	}
}

func TestBackfillComesBeforeANewMatch(t *testing.T) {
	r := newRig(t, open)
	r.node()
	var teams []int32
	for _, player := range []string{"a", "b", "c", "d"} {
		teams = append(teams, r.closes(r.queue(player), matched).GetSeats()[0].GetTeam())
	}
	r.wantLineups("abc d")
	if !slices.Equal(teams, []int32{0, 1, 2, 0}) {
		t.Errorf("the teams are %v", teams)
	}
	if keys := r.unleased(); len(keys) > 0 {
		t.Errorf("%q would stay for ever", keys)
	}
}

func TestAMatchThatRefusesSeatsIsPassedOver(t *testing.T) {
	r := newRig(t, open)
	r.hook.Store(new(func(_ context.Context, step string) error {
		if step == "before add" {
			return cluster.ErrEnded
		}
		return nil
	}))
	r.node()
	r.closes(r.queue("a"), matched)
	r.closes(r.queue("b"), matched)
	r.wantLineups("a b")
}

func TestAFullRegionGivesWayToTheNextNearest(t *testing.T) {
	r := newRig(t, func(q *Queue) { q.MaxLatency = 100 * time.Millisecond })
	r.inRegions("asia", "eu", "us")
	r.hook.Store(new(func(_ context.Context, step string) error {
		if step == "create in eu" {
			return cluster.ErrNoRoom
		}
		return nil
	}))
	r.node()
	near := request("a")
	near.Latencies = map[string]float64{"eu": 20, "us": 90, "asia": 101}
	a := r.submit(near)
	r.queue("b")
	r.closes(a, matched)
	if region := r.Matches()[0].GetRegion(); region != "us" {
		t.Errorf("the match is in %q", region)
	}
}

func TestThePanickingActorIsRestarted(t *testing.T) {
	r := newRig(t, open)
	var panicked atomic.Bool
	r.hook.Store(new(func(_ context.Context, step string) error {
		if step == "list" && !panicked.Swap(true) {
			panic("planted")
		}
		return nil
	}))
	r.node()
	r.closes(r.queue("a"), matched)
	if restarts := r.config.Metrics.ActorRestarts.Values()["matchmaker"]; restarts != 1 {
		t.Errorf("%d restarts", restarts)
	}
}

func TestATicketsTraceLinksToItsMatch(t *testing.T) {
	r := newRig(t, open)
	spans := tracetest.NewSpanRecorder()
	r.config.Tracer = telemetry.NewTracer(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)), "node")
	r.node()
	for _, player := range []string{"a", "b"} { // The first forms the match, and the second backfills it.
		trace := strings.Repeat(player, 32)
		if _, err := r.Create(telemetry.Under(t.Context(), "00-"+trace+"-00000000000000ff-01"), request(player)); err != nil {
			t.Fatal(err)
		}
		r.eventually("the ticket's trace has a link to the match's", func() bool {
			return slices.ContainsFunc(spans.Ended(), func(span sdktrace.ReadOnlySpan) bool {
				return span.SpanContext().TraceID().String() == trace && len(span.Links()) == 1 &&
					strings.Contains(r.Matches()[0].GetTraceparent(), span.Links()[0].SpanContext.TraceID().String())
			})
		})
	}
}

func TestTheLargestMatchFitsOneTransaction(t *testing.T) {
	r := newRig(t, func(q *Queue) { q.Teams = 120 })
	r.node()
	var last string
	for i := range 120 {
		last = r.queue(string(rune('一' + i)))
	}
	r.closes(last, matched)
}

func TestATicketExpiresAndFreesItsPlayer(t *testing.T) {
	r := newRig(t, func(q *Queue) { q.Timeout = 100 * time.Millisecond })
	r.node()
	r.closes(r.queue("a"), expired)
	r.queue("a")
}

func TestAPlayerIsInOneOpenTicket(t *testing.T) {
	r := newRig(t, func(q *Queue) { q.TeamSize = 2 })
	for round := range 2 {
		winners := make(chan string, 8)
		var racers sync.WaitGroup
		for _, friend := range "bcdefghi" {
			racers.Go(func() {
				if ticket, err := r.Create(t.Context(), request("a"+string(friend))); err == nil {
					winners <- ticket.GetId()
				} else if !errors.Is(err, store.ErrAlreadyQueued) {
					t.Error(err)
				}
			})
		}
		racers.Wait()
		if len(winners) != 1 {
			t.Fatalf("round %d made %d tickets", round, len(winners))
		}
		if _, err := r.Cancel(t.Context(), <-winners); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAKeyGivesItsTicketAgainEvenWhenTheQueueIsFull(t *testing.T) {
	r := newRig(t, nil)
	r.config.Settings.MaxTickets = 1
	r.node()
	first, other := request("a"), request("b")
	first.Key, other.Key = "k", "k"
	id := r.submit(first)
	r.eventually("the ticket is counted", func() bool {
		depths, _ := r.Depths(t.Context())
		return depths.GetQueues()["q"].GetTickets() == 1
	})
	if again := r.submit(first); again != id {
		t.Errorf("got %s, then %s", id, again)
	}
	if _, err := r.Create(t.Context(), other); !errors.Is(err, cluster.ErrKeyReused) {
		t.Errorf("another request gave %v", err)
	}
	if _, err := r.Create(t.Context(), request("c")); !errors.Is(err, ErrQueueFull) {
		t.Errorf("a second ticket gave %v", err)
	}
}

func TestATicketThatCouldNeverMatchIsRefused(t *testing.T) {
	r := newRig(t, func(q *Queue) {
		q.MaxLatency, q.RegionLatency = 50*time.Millisecond, map[string]time.Duration{"us": 150 * time.Millisecond}
	})
	r.inRegions("eu", "us")
	r.config.Queues["unhosted"] = Queue{Game: "go", Teams: 2, TeamSize: 1}
	for _, c := range []struct {
		queue, players string
		latencies      map[string]float64
		field          string
	}{
		{"nope", "a", nil, "queue"},
		{"unhosted", "a", nil, "queue"},
		{"q", "ab", nil, "players"},
		{"q", "a", map[string]float64{"eu": 51, "us": 151}, "latencies"},
		{"q", "a", map[string]float64{"mars": 1}, "latencies"},
	} {
		asked := request(c.players)
		asked.Queue, asked.Latencies = c.queue, c.latencies
		_, err := r.Create(t.Context(), asked)
		if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Field != c.field {
			t.Errorf("%+v gave %v", c, err)
		}
	}
	within := request("a")
	within.Latencies = map[string]float64{"us": 150}
	r.submit(within)
}
