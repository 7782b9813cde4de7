package session

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/session/sessiontest"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func (l *wire) input(tick uint64, count int) {
	inputs := &wirev1.Inputs{Tick: tick, Round: 1, Data: slices.Repeat([][]byte{{1}}, count)}
	l.client.Send(&wirev1.Envelope{Inputs: inputs}, l.world.now)
}

func (l *wire) inputTicks(base uint64) string {
	var ticks []uint64
	for _, input := range l.inputs {
		ticks = append(ticks, input.Tick-base)
	}
	return fmt.Sprint(ticks)
}

func TestLostInputComesWithTheNextPacketOnce(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	base := w.match.tick() + 3 - 100
	for i := range 3 {
		l.up.Down = i == 1
		l.input(base+100+uint64(i), i+1)
	}
	if w.run(50 * ms); l.inputTicks(base) != "[100 102 101]" {
		t.Fatal(l.inputTicks(base))
	}
}

func TestRepeatsAreLeftOutOnlyWithinEveryMatchsWindow(t *testing.T) {
	if surelyFiled > owner.MinInputsAhead {
		t.Errorf("an input %d ticks ahead is passed on once, and a match may take only %d", surelyFiled, owner.MinInputsAhead)
	}
}

func TestBadInputDoesNotVoidItsPacket(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	l.client.Send(&wirev1.Envelope{Inputs: &wirev1.Inputs{
		Tick: 9, Round: 1, Data: [][]byte{{1}, make([]byte, game.MaxInput+1), {3}, {4}},
		Ages: []byte{0, 1, 4, 200}, ViewLags: []byte{5, 6, 7, 8},
	}}, w.now)
	w.run(50 * ms)
	if got := fmt.Sprint(l.inputs); got != "[{9 5 [1]} {5 7 [3]}]" {
		t.Fatal(got)
	}
	w.wantDrops(dropBadInput, 2)

	l.client.Send(&wirev1.Envelope{Inputs: &wirev1.Inputs{Tick: 30, Round: 1, Data: [][]byte{{1}, {2}}, Ages: []byte{0}}}, w.now)
	l.input(40, MaxInputs+3)
	w.run(50 * ms)
	w.wantDrops(dropBadInput, 2+2+3)
}

func TestSpectatorsInputGoesNowhere(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	l.server.welcome.Spectator = true
	l.input(9, 2)
	w.run(50 * ms)
	if w.wantDrops(dropSpectatorInput, 2); len(l.inputs) != 0 {
		t.Fatal(l.inputs)
	}
}

func TestInputForAnEarlierRoundIsAnsweredWithTheReset(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	l.server.BeginRound(&wirev1.Round{MatchId: "m", Round: 2})
	w.run(100 * ms)
	l.client.Controls = nil
	l.input(w.match.tick()+2, 1)
	w.run(100 * ms)
	if got := l.client.Controls; len(got) != 1 || got[0].Reset_.GetRound() != 2 || len(l.inputs) != 0 {
		t.Fatalf("answered with %v, and passed on %v", got, l.inputs)
	}
}

func TestReportSaysHowEarlyAnInputCame(t *testing.T) {
	w := newWorld(t)
	w.profile.Delay = 0
	_, l := w.join(1)
	w.until("a tick", func() bool { return l.client.Report != nil && w.now%tickPeriod == 0 })
	tick := w.match.tick() + 3
	l.input(tick, 1)
	l.up.Down = true
	l.input(tick, 1)
	l.up.Down = false
	l.input(tick, 1)
	w.run(120 * ms)
	report := l.client.Report
	early := time.Duration(report.EarlyUs) * time.Microsecond
	if report.NewestInput != tick || (early-(3*tickPeriod-step)).Abs() > ms/100 || report.Gaps != 1 {
		t.Fatal(report)
	}
}

func TestTickingMatchIsNeverSilentForOver100ms(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	for range 600 {
		if w.step(); w.now-l.client.Heard() > 100*ms {
			t.Fatalf("silent for %v", w.now-l.client.Heard())
		}
	}
}

func TestRateLimit(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	w.run(time.Second)
	for range 300 {
		l.input(9, 1)
		l.input(9, 1)
		w.step()
	}
	w.run(20 * ms)
	// Of 600 in a second, the full bucket and its refill let 480 through.
	if dropped := w.metrics.Drops.Value(dropRate); dropped < 115 || dropped > 125 {
		t.Fatalf("%d dropped", dropped)
	}
	w.wantHolder(l)
}

func TestJunkIsCountedAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	heard := l.server.conn.Heard()
	badAck, _ := (&wirev1.Envelope{Seq: 99, Ack: 99}).MarshalVT()
	for _, packet := range [][]byte{{0xff}, make([]byte, reliable.MaxEnvelope+1), badAck} {
		l.server.Receive(packet, w.now+ms)
	}
	w.wantDrops(dropMalformed, 1)
	w.wantDrops(dropOversized, 1)
	if w.wantDrops(dropBadAck, 1); l.server.conn.Heard() != heard {
		t.Fatal("junk counted as a sign of life")
	}
}

func TestMessageThatWasNotKeptIsNotAcknowledged(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	w.run(100 * ms)
	l.cut()
	w.run(100 * ms)
	kept := l.server.conn.Counts().Received
	for i, number := range []uint64{reliable.WindowMessages + 1, reliable.WindowMessages} {
		packet, _ := (&wirev1.Envelope{Seq: 1000 + number, Messages: []*wirev1.Message{{Number: number}}}).MarshalVT()
		l.server.Receive(packet, w.now)
		if w.step(); l.server.conn.Counts().Received != kept+uint64(i) {
			t.Fatalf("message %d acknowledged: %v", number, i == 0)
		}
	}
	w.wantDrops(dropMessageWindow, 1)
}

func TestEndNamesTheLastMessageAndSurvivesLoss(t *testing.T) {
	w := newWorld(t)
	player, l := w.join(1)
	l.down.Outage(w.time(), 300*ms)
	w.match.emit([]byte("last"))
	w.run(2 * tickPeriod)
	l.server.Finish(&wirev1.End{Reason: "finished", Result: bytes.Repeat([]byte("x"), 2000)})
	w.run(time.Second)
	end := l.client.Controls[slices.IndexFunc(l.client.Controls, func(c *wirev1.Control) bool { return c.End != nil })].End
	if end.GetLastMessage() != 1 || end.Result != nil || len(player.Events) != 1 {
		t.Fatalf("%v, after %d events", end, len(player.Events))
	}
}

func TestGapInDeliveriesClosesTheLink(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	l.server.Push(reliable.Message{Number: 2})
	l.wantClosed(wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED)
}

func TestSettingsAreChecked(t *testing.T) {
	for i, spoil := range []func(*Settings){
		func(*Settings) {},
		func(s *Settings) { s.PacketRate = 0 },
		func(s *Settings) { s.Link.MinRTO = 0 },
		func(s *Settings) { s.Link.MinRate = 0 },
		func(s *Settings) { s.Quality.Poor = quality.Threshold{Enter: 100, Leave: 200} },
	} {
		settings := DefaultSettings()
		spoil(&settings)
		if err := settings.Validate(); (err == nil) != (i == 0) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

// FuzzConnection gives any bytes to a link that has the seat, and to one that has made no claim.
func FuzzConnection(f *testing.F) {
	for _, envelope := range []*wirev1.Envelope{
		{Seq: 9, Ack: 1, Position: 1 << 60, SnapshotAck: 1 << 60},
		{Seq: 1<<64 - 1, Inputs: &wirev1.Inputs{Tick: 1<<64 - 1, Round: 1, Data: [][]byte{{1}, nil}, Ages: []byte{0, 255}}},
		{Seq: 9, Messages: []*wirev1.Message{{Number: 1<<64 - 1}, {}, {Number: 1, Fragment: 1, Fragments: 2, Payload: []byte{1}}}},
		{Seq: 9, Control: &wirev1.Control{Resume: &wirev1.Resume{Version: 1, Session: 5, Generation: 2}}, Messages: []*wirev1.Message{{Number: 1}}},
		{Seq: 9, Control: &wirev1.Control{Hello: &wirev1.Hello{Version: 1, Session: 5, Generation: 1}, Close: &wirev1.Close{}}},
	} {
		packet, _ := envelope.MarshalVT()
		f.Add(packet)
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		w := newWorld(t)
		w.match.view = changingView(3, 10)
		_, holder := w.join(1)
		holder.server.Receive(packet, w.now)
		w.open(&sessiontest.Player{}).server.Receive(packet, w.now)
		w.run(100 * ms)
		if w.match.state.Changes[game.Left] > 0 {
			return
		}
		// Whatever else that did to those links, the seat can still be played.
		player, _ := w.join(1<<64 - 3)
		player.Send([]byte("a"))
		w.until("the command", func() bool { return player.Pending() == 0 })
	})
}
