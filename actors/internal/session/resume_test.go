package session

import (
	"fmt"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/session/sessiontest"
	"github.com/rally/rally/game"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func (w *world) wantHolder(want *wire) {
	w.t.Helper()
	if got, _ := w.channel.Holder(); got != want || want.server.state != seated {
		w.t.Fatal("another link holds the seat")
	}
}

func wantPayloads(t *testing.T, got [][]byte, want string) {
	t.Helper()
	if text := fmt.Sprintf("%s", got); text != want {
		t.Fatalf("got %s, want %s", text, want)
	}
}

func TestResumeBesideAnOpenLinkThatThenTimesOut(t *testing.T) {
	w := newWorld(t)
	player, old := w.join(1)
	old.cut()
	fresh := w.open(player)
	if w.run(60 * ms); fresh.client.Welcome == nil {
		t.Fatal("the resume waited for the old link")
	}
	w.run(15 * time.Second)
	w.wantHolder(fresh)
	if !old.server.Done() || len(w.match.state.Changes) != 1 {
		t.Fatalf("old link done: %v; the game saw %v", old.server.Done(), w.match.state.Changes)
	}
}

func TestCommandRunsOnceWhenItsAckAndResumedAreLost(t *testing.T) {
	w := newWorld(t)
	player, first := w.join(1)
	first.down.Down = true
	player.Send([]byte("a"))
	w.until("the command", func() bool { return len(w.match.state.Commands) == 1 })
	first.cut()

	second := w.open(player)
	second.down.Down = true
	w.run(time.Second)
	second.cut()
	third := w.open(player)
	third.down.Outage(w.time(), 150*ms)
	player.Send([]byte("b"))
	w.until("the position", func() bool { return player.Pending() == 0 })
	wantPayloads(t, w.match.state.Commands, "[a b]")
}

func TestCommandsRideWithTheResume(t *testing.T) {
	w := newWorld(t)
	player, old := w.join(1)
	old.cut()
	player.Send([]byte("a"))
	fresh := w.open(player)
	w.step()
	fresh.up.Down = true
	w.run(100 * ms)
	wantPayloads(t, w.match.state.Commands, "[a]")
}

func TestEventsDuringAResumeFollowResumed(t *testing.T) {
	w := newWorld(t)
	w.match.lag = 3
	player, old := w.join(1)
	old.cut()
	// The first answer is lost, so events overtake it.
	w.open(player).down.Outage(w.time(), 100*ms)
	for i := range 9 {
		w.match.emit(fmt.Append(nil, i))
		w.run(tickPeriod)
	}
	w.run(time.Second)
	wantPayloads(t, player.Events, "[0 1 2 3 4 5 6 7 8]")
	if player.Told() != "welcome resumed events" {
		t.Fatal(player.Told())
	}
}

func TestRacingLinksSettleOnTheHigherGeneration(t *testing.T) {
	for _, delay := range []time.Duration{ms, 10 * ms, 15 * ms, 200 * ms} {
		w := newWorld(t)
		player, _ := w.join(1)
		lower, higher := w.open(player), w.open(player)
		lower.up.Profile.Delay = delay
		lower.wantClosed(wirev1.CloseReason_CLOSE_REASON_SUPERSEDED)
		w.until("resumed", func() bool { return higher.client.Welcome != nil })
		w.wantHolder(higher)
	}
}

func TestRestartedAppReplacesTheSession(t *testing.T) {
	w := newWorld(t)
	before, old := w.join(1)
	before.Send([]byte("a"))
	w.run(100 * ms)

	after, fresh := w.join(2)
	after.Send([]byte("b"))
	old.wantClosed(wirev1.CloseReason_CLOSE_REASON_REPLACED)
	w.open(before).wantClosed(wirev1.CloseReason_CLOSE_REASON_REPLACED)
	w.run(100 * ms)
	w.wantHolder(fresh)
	wantPayloads(t, w.match.state.Commands, "[a b]")
	if after.Told() != "welcome resync" {
		t.Fatal(after.Told())
	}
}

func TestReplacedSessionCannotKeepTheRealOneOutOfANewChannel(t *testing.T) {
	w := newWorld(t)
	stale, _ := w.join(1)
	genuine, _ := w.join(2)
	w.match.lag = 5
	w.match.failOver(w.match.tick())
	first, second := w.open(stale), w.open(genuine)
	second.wantClosed(wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED)
	first.wantClosed(wirev1.CloseReason_CLOSE_REASON_REPLACED)
	retry := w.open(genuine)
	w.until("resumed", func() bool { return retry.client.Welcome != nil })
}

func TestReplayedPacketsLeaveTheLiveLinkAlone(t *testing.T) {
	w := newWorld(t)
	player, live := w.join(1)
	player.Send([]byte("a"))
	w.run(100 * ms)

	other := w.open(&sessiontest.Player{})
	other.client.Goodbye = new(wirev1.Control) // it says nothing of its own
	heard, captured := live.server.conn.Heard(), live.captured
	for _, packet := range captured {
		live.server.Receive(packet, w.now)
		other.up.Send(w.time(), packet)
	}
	if w.wantDrops(dropRepeat, uint64(len(captured))); live.server.conn.Heard() != heard {
		t.Error("a repeat counted as a sign of life")
	}
	w.run(2 * time.Second)
	w.wantHolder(live)
	wantPayloads(t, w.match.state.Commands, "[a]")
}

func TestMatchHearsOfEveryWayToLoseTheLink(t *testing.T) {
	for name, lose := range map[string]func(*world, *sessiontest.Player, *wire){
		"silence":   func(_ *world, _ *sessiontest.Player, l *wire) { l.cut() },
		"transport": func(_ *world, _ *sessiontest.Player, l *wire) { l.server.Lost() },
		"dismissal": func(w *world, _ *sessiontest.Player, _ *wire) { w.channel.Dismiss(0, 0) },
		"resume dies while waiting": func(w *world, player *sessiontest.Player, _ *wire) {
			fresh := w.open(player)
			w.until("the claim", func() bool { return w.channel.link == fresh })
			fresh.server.Lost()
		},
		"resume is turned away": func(w *world, player *sessiontest.Player, _ *wire) {
			_, _, _ = w.match.Freeze()
			for range 1024 {
				w.match.RemoveSeat("nobody", func(error) {})
			}
			w.open(player).wantClosed(wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED)
			w.match.run()
		},
	} {
		w := newWorld(t)
		w.match.lag = 3
		player, l := w.join(1)
		lose(w, player, l)
		w.run(7 * time.Second)
		if drops := w.match.state.Changes[game.Dropped]; drops != 1 || len(w.wires) != 0 {
			t.Errorf("%s: %d drops, with %d links left", name, drops, len(w.wires))
		}
	}
}

func TestLeaveFollowsItsLastCommand(t *testing.T) {
	w := newWorld(t)
	player, l := w.join(1)
	player.Send([]byte("bye"))
	l.client.Send(&wirev1.Envelope{Control: &wirev1.Control{Close: &wirev1.Close{Reason: wirev1.CloseReason_CLOSE_REASON_LEAVE}}}, w.now)
	w.until("the leave", func() bool { return w.match.state.Changes[game.Left] == 1 })
	wantPayloads(t, w.match.state.Commands, "[bye]")
}

func TestExpiredTokenStopsAHelloButNotAResume(t *testing.T) {
	w := newWorld(t)
	w.tokenExpires = time.Second
	player, _ := w.join(1)
	w.run(time.Second)
	w.open(&sessiontest.Player{Session: 2}).wantClosed(wirev1.CloseReason_CLOSE_REASON_TOKEN_EXPIRED)
	fresh := w.open(player)
	w.run(100 * ms)
	w.wantHolder(fresh)
	if got := w.metrics.Refusals.Values()["token_expired"]; got != 1 {
		t.Errorf("%d refusals counted", got)
	}
}

func TestLostRefusalIsRepeated(t *testing.T) {
	w := newWorld(t)
	l := w.open(&sessiontest.Player{Session: 1})
	l.client.Claim.Hello.Version = 2
	l.down.Outage(w.time(), 400*ms)
	l.wantClosed(wirev1.CloseReason_CLOSE_REASON_WRONG_VERSION)
}

func TestLinkWithoutASeatIsSentNothingAndGivenUp(t *testing.T) {
	w := newWorld(t)
	l := w.open(&sessiontest.Player{Session: 0})
	if w.run(11 * time.Second); !l.server.Done() || l.down.Stats.Packets != 0 || w.metrics.Drops.Value(dropBadClaim) == 0 {
		t.Fatalf("done: %v, after sending %d packets", l.server.Done(), l.down.Stats.Packets)
	}
}
