package session

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/session/sessiontest"
	"github.com/rally/rally/internal/netcode/reliable"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func (l *wire) control(has func(*wirev1.Control) bool) *wirev1.Control {
	l.world.t.Helper()
	l.world.until("the control", func() bool { return slices.ContainsFunc(l.client.Controls, has) })
	return l.client.Controls[slices.IndexFunc(l.client.Controls, has)]
}

// wantDoneAfter checks when a link ends, to within two steps.
func (l *wire) wantDoneAfter(d time.Duration) {
	w, began := l.world, l.world.now
	w.t.Helper()
	w.until("the end of the link", l.server.Done)
	if took := w.now - began; (took - d).Abs() > 2*step {
		w.t.Errorf("the link lasted %v, want %v", took, d)
	}
}

func TestALinkLastsTenSecondsWithoutASeat(t *testing.T) {
	newWorld(t).open(&sessiontest.Player{Session: 0}).wantDoneAfter(10 * time.Second)
}

func TestACloseIsRepeatedForOneSecond(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	l.cut()
	l.server.Close(wirev1.CloseReason_CLOSE_REASON_SEAT_GONE, w.now)
	l.wantDoneAfter(time.Second)
}

func TestAPacketHasEightInputsOf96Bytes(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	data := slices.Repeat([][]byte{make([]byte, 96)}, 9)
	data[1] = make([]byte, 97)
	l.client.Send(&wirev1.Envelope{Inputs: &wirev1.Inputs{Tick: 9, Round: 1, Data: data}}, w.now)
	w.run(50 * ms)
	if got := l.inputTicks(0); got != "[9 7 6 5 4 3 2]" {
		t.Error(got)
	}
	w.wantDrops(dropBadInput, 2)
}

func TestRepeatsOfAnInputMoreThanEightTicksAheadReachTheMatch(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	w.run(100 * ms)
	_, _, _ = w.match.Freeze()
	base := w.match.tick()
	l.input(base+9, 2)
	l.input(base+9, 2)
	w.run(50 * ms)
	if got := l.inputTicks(base); got != "[9 8 9]" {
		t.Error(got)
	}
}

func TestAnInputFromTheFarFutureIsReportedAsEarly(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	w.run(100 * ms)
	l.input(1<<62, 1)
	w.run(200 * ms)
	if early := time.Duration(l.client.Report.EarlyUs) * time.Microsecond; (early - 65536*time.Second/60).Abs() > 2*tickPeriod {
		t.Errorf("it was %v early, want 65,536 ticks", early)
	}
}

func TestTheEndCarriesAResultOfUpTo900Bytes(t *testing.T) {
	for size, carried := range map[int]int{900: 900, 901: 0} {
		w := newWorld(t)
		_, l := w.join(1)
		l.server.Finish(&wirev1.End{Result: make([]byte, size)})
		if end := l.control(func(c *wirev1.Control) bool { return c.End != nil }).End; len(end.Result) != carried {
			t.Errorf("of a result of %d bytes, %d arrived", size, len(end.Result))
		}
	}
}

func TestAWelcomeOver1000BytesLeavesItsStatusToAnotherEnvelope(t *testing.T) {
	for size, joint := range map[int]bool{900: true, 1000: false} {
		w := newWorld(t)
		w.match.SetStandby(&wirev1.Route{Udp: strings.Repeat("x", size)})
		_, l := w.join(1)
		if status := l.control(func(c *wirev1.Control) bool { return c.Status != nil }); (status.Welcome != nil) != joint {
			t.Errorf("a standby's address of %d bytes came with the welcome: %v", size, !joint)
		}
	}
}

func TestALinkIsClosedPast131072UnconfirmedMessagesOr32MiB(t *testing.T) {
	for size, room := range map[int]uint64{0: 131072, 64 << 10: 512} {
		_, l := newWorld(t).join(1)
		payload := make([]byte, size)
		l.cut()
		for number := uint64(1); number <= room+1; number++ {
			if l.server.state != seated {
				t.Fatalf("closed by %d messages of %d bytes", number-1, size)
			}
			l.server.Push(reliable.Message{Number: number, Payload: payload})
		}
		if l.server.state != closing {
			t.Errorf("still open after %d messages of %d bytes", room+1, size)
		}
	}
}

func TestWhatWaitsForATickWaits250msLongerIfTheTickIsLate(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	w.run(time.Second)
	l.cut()
	// Nothing is due but the heartbeat, and the last tick is just before it.
	w.run(100 * ms)
	heartbeat := l.server.conn.Deadline()
	l.server.Tick(Tick{Due: heartbeat - 20*ms}, w.now)
	if wait := l.server.Deadline() - (heartbeat - 20*ms + time.Second/60); wait != 250*ms {
		t.Errorf("the deadline is %v after the next tick", wait)
	}
}

func TestASnapshotOf256BytesLeavesEvery250msWhenEventsTakeTheBudget(t *testing.T) {
	w := newWorld(t)
	w.settings.Link.MaxRate = w.settings.Link.MinRate
	w.match.view = changingView(40, 20)
	_, l := w.join(1)
	for range 100 {
		w.match.emit(make([]byte, 900))
	}
	w.run(time.Second)
	l.client.Snapshots = nil
	w.run(5 * time.Second)
	longest, smallest := uint64(0), len(l.client.Snapshots[0].Body)
	for i, s := range l.client.Snapshots[1:] {
		longest, smallest = max(longest, s.Tick-l.client.Snapshots[i].Tick), min(smallest, len(s.Body))
	}
	if longest < 15 || longest > 16 || smallest < 256-25 || smallest > 256 {
		t.Errorf("the longest gap is %d ticks, and the smallest snapshot %d bytes", longest, smallest)
	}
}

func TestALinkIsMeasuredTwiceASecondForItsMatchAndOnceForTheMetrics(t *testing.T) {
	w := newWorld(t)
	_, l := w.join(1)
	w.run(10 * time.Second)
	// A sample waits for a tick, so it may take one more than its 100 ms.
	if sampled := w.metrics.RTT.Distribution().Count(); l.measured < 17 || l.measured > 21 || sampled < 8 || sampled > 10 {
		t.Errorf("in 10 s: %d readings for the match, and %d for the metrics", l.measured, sampled)
	}
}
