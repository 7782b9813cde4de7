//go:build unix

package e2e

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/skirmish"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestSpectators(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 2, Games: studioGames})

	t.Run("take no seat, send nothing and can be delayed", func(t *testing.T) {
		const delay = time.Second
		m := newStudioMatch(t, cluster, "probe", "{}", "ada")
		ada, live, late := m.join(m.tokens[0]), m.spectate(0), m.spectate(delay)
		for _, spectator := range []*client.Client{live, late} {
			nextOfKind[*client.Snapshot](m, spectator)
			if _, err := spectator.Send([]byte("boo")); err == nil || spectator.SetInput(make([]byte, 8)) == nil {
				t.Error("a spectator was let send")
			}
		}
		sent := time.Now()
		_, err := ada.Send([]byte("hello"))
		m.must(err)
		said := nextOfKind[client.Event](m, live)
		if string(said.Payload) != "hello" {
			t.Errorf("the spectator heard %q", said.Payload)
		}
		for heard, seen := false, false; !heard || !seen; {
			switch update := nextOfKind[client.Update](m, late).(type) {
			case client.Event:
				heard = string(update.Payload) == "hello"
			case *client.Snapshot:
				seen = update.Tick >= said.Tick
			}
			// A delay counts in ticks, and a match that is catching up runs a few of them early.
			if behind := time.Since(sent); (heard || seen) && behind < delay*3/4 {
				t.Fatalf("the delayed spectator was only %v behind", behind)
			}
		}
		if match := m.until("the match", func(*rallyv1.Match) bool { return true }); len(match.Seats) != 1 {
			t.Errorf("the seats are %v", match.Seats)
		}
		m.end()
	})

	t.Run("follow a lockstep match through a failover", func(t *testing.T) {
		m := newStudioMatch(t, cluster, "skirmish", "{}", "ada", "bob")
		m.join(m.tokens[0])
		m.join(m.tokens[1])
		var watchers []func(tick uint32)
		for _, delay := range []time.Duration{0, 500 * time.Millisecond} {
			spectator := m.spectate(delay)
			lockstep := client.NewLockstep(spectator, skirmish.Game)
			watchers = append(watchers, func(tick uint32) {
				for lockstep.Tick() <= uint64(tick) {
					m.must(lockstep.Apply(nextOfKind[client.Update](m, spectator)))
				}
				if bases := skirmish.Bases(lockstep.State()); len(bases) != 2 {
					t.Errorf("with a delay of %v, the bases are %v", delay, bases)
				}
			})
		}
		playing := m.until("play", func(match *rallyv1.Match) bool { return match.State == rallyv1.MatchState_MATCH_STATE_RUNNING })
		for _, watchPast := range watchers {
			watchPast(playing.Tick)
		}
		_, moved := m.killOwner()
		for _, watchPast := range watchers {
			watchPast(moved.Tick + 5)
		}
	})
}

func TestADelayedSpectatorSeesAllOfAMatchThatMovesAndEndsAsItsNodesDrain(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 3, Games: studioGames})
	m := newStudioMatch(t, cluster, "probe", "{}", "ada")
	ada, late := m.join(m.tokens[0]), m.spectate(2*time.Second)
	var said []string
	talk := func() {
		for range 40 {
			said = append(said, strconv.Itoa(len(said)))
			_, err := ada.Send([]byte(said[len(said)-1]))
			m.must(err)
			nextOfKind[client.Event](m, ada)
		}
	}
	owner := func() *testcluster.Node {
		return cluster.Node(m.until("a standby", func(match *rallyv1.Match) bool { return match.Standby != "" }).Node)
	}
	talk()
	owner().Drain()
	talk()
	last, played := owner(), nextOfKind[*client.Snapshot](m, ada).Tick
	m.end()
	last.Terminate()

	var heard []string
	var shown uint64
	for over := false; !over; {
		switch update := nextOfKind[client.Update](m, late).(type) {
		case client.Event:
			heard = append(heard, string(update.Payload))
		case *client.Snapshot:
			shown = update.Tick
		case client.Resync:
			t.Error("the spectator was told of a gap")
		case client.Status:
			over = update.State == client.Closed || update.State == client.Failed
			if over && (update.Err != nil || shown < played) {
				t.Errorf("the last view is of tick %d, and then came %+v", shown, update)
			}
		}
	}
	if !slices.Equal(heard, said) {
		t.Errorf("the spectator heard %q", heard)
	}
	m.must(last.Wait())
}
