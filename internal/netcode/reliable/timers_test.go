package reliable

import (
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/internal/lab/netsim"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func TestRTOFollowsRFC6298(t *testing.T) {
	e := newEnd(t)
	if e.RTO() != 200*ms {
		t.Errorf("before any sample: %v", e.RTO())
	}
	e.rtt.add(100 * ms)
	if e.RTO() != 300*ms {
		t.Errorf("after 100 ms: %v", e.RTO())
	}
	e.rtt.add(200 * ms)
	if e.RTO() != 362500*time.Microsecond {
		t.Errorf("after 200 ms: %v", e.RTO())
	}
	e.rtt.add(time.Minute)
	if e.RTO() != 2*time.Second {
		t.Errorf("after a minute: %v", e.RTO())
	}
}

func TestAckDelayIsTakenOutOfSamples(t *testing.T) {
	a, b := newEnd(t), newEnd(t)
	b.take(a.pack(0), 50*ms)
	a.take(b.pack(450*ms), 500*ms)
	if a.RTT() != 100*ms {
		t.Fatalf("RTT %v", a.RTT())
	}
}

func TestTimeoutsDoubleThenKillTheLink(t *testing.T) {
	e := newEnd(t)
	e.push([]byte("x"))
	var waits []time.Duration
	var last time.Duration
	for now := time.Duration(0); !e.Dead(now) && now < time.Minute; now += ms {
		// The peer is heard, and hears nothing.
		_ = e.Receive(&wirev1.Envelope{Seq: 1}, now)
		for _, packet := range e.flush(now) {
			if len(decode(t, packet).Messages) > 0 && now > 0 {
				waits, last = append(waits, (now-last)/ms), now
			}
		}
	}
	want := []time.Duration{200, 400, 800, 1600, 2000, 2000, 2000, 2000, 2000, 2000}
	if !slices.Equal(waits, want) || e.out.Len() != 1 {
		t.Fatalf("waited %d ms, with %d left in the outbox", waits, e.out.Len())
	}
}

func TestResendAtTheRTOAndNeverAfterTheAck(t *testing.T) {
	a, b := newEnd(t), newEnd(t)
	a.rtt.add(100 * ms)
	a.push([]byte("x"))
	for _, step := range []struct{ at, packets int }{{0, 1}, {299, 0}, {300, 1}, {301, 0}, {899, 0}} {
		if got := len(a.flush(time.Duration(step.at) * ms)); got != step.packets {
			t.Fatalf("%d packets at %d ms", got, step.at)
		}
	}
	b.take(a.flush(900 * ms)[0], 950*ms)
	if len(b.delivered) != 1 {
		t.Fatal("the third copy did not deliver")
	}

	ack := decode(t, b.pack(950*ms))
	ack.Position = 0
	if err := a.Receive(ack, 1000*ms); err != nil {
		t.Fatal(err)
	}
	pings := 0
	for now := 1000 * ms; now < 6*time.Second; now += ms {
		for _, packet := range a.flush(now) {
			pings++
			if len(decode(t, packet).Messages) > 0 {
				t.Fatalf("resent at %v", now)
			}
		}
	}
	if a.out.Len() != 1 || pings == 0 {
		t.Fatalf("only the position may free a message: %d held, after %d pings for it", a.out.Len(), pings)
	}
}

func TestGapTriggersAResendBeforeTheRTO(t *testing.T) {
	n := newNetwork(t, netsim.Profile{Delay: 20 * ms})
	n.up.Outage(n.time(), ms)
	n.run(120*ms, n.chat)
	if len(n.b.delivered) == 0 || n.a.Counts().Resends != 1 {
		t.Fatalf("%d delivered after %d resends", len(n.b.delivered), n.a.Counts().Resends)
	}
}

func TestHeartbeat(t *testing.T) {
	n := newNetwork(t, netsim.Profile{Delay: 10 * ms})
	n.run(1999*ms, nil)
	if n.up.Stats.Packets != 0 {
		t.Fatal("an idle link sent before its period")
	}
	n.up.Outage(n.time(), 500*ms)
	n.run(20*time.Second, nil)
	if n.a.Dead(n.now) || n.b.Dead(n.now) || n.up.Stats.Packets > 30 {
		t.Fatalf("dead: %v and %v, after %d packets", n.a.Dead(n.now), n.b.Dead(n.now), n.up.Stats.Packets)
	}
	n.down.Down = true
	n.run(100*ms, nil)
	if limit := n.a.Heard() + 6*time.Second; n.a.Dead(limit-1) || !n.a.Dead(limit) {
		t.Fatal("three missed periods must kill the link, and no fewer")
	}
}

func TestControlIsRetriedUntilAcknowledgedOrReplaced(t *testing.T) {
	n := newNetwork(t, netsim.Profile{Delay: 10 * ms})
	n.up.Outage(n.time(), 500*ms)
	n.a.SendControl(&wirev1.Control{Status: &wirev1.Status{Revision: 1}})
	n.a.SendControl(&wirev1.Control{End: &wirev1.End{}})
	n.run(100*ms, nil)
	n.a.SendControl(&wirev1.Control{Status: &wirev1.Status{Revision: 2}})
	n.run(5*time.Second, nil)
	if got := n.b.controls; len(got) != 2 || got[0].End == nil || got[1].Status.GetRevision() != 2 || n.a.ControlPending() {
		t.Fatalf("got %v, pending %v", got, n.a.ControlPending())
	}
}

func TestControlThatCanNeverFitKillsTheLink(t *testing.T) {
	e := newEnd(t)
	e.SendControl(&wirev1.Control{End: &wirev1.End{Result: make([]byte, MaxEnvelope)}})
	e.flush(0)
	if !e.Dead(0) {
		t.Fatal("still alive")
	}
}

func TestTheEndThatLeadsHeartbeatsSendsThemAtSharedMoments(t *testing.T) {
	for _, delay := range []time.Duration{3 * ms, 47 * ms, 80 * ms} {
		n := newNetwork(t, netsim.Profile{Delay: delay})
		n.b.LeadHeartbeats(true)
		n.run(5*time.Second, nil)
		first := n.down.Stats.Packets
		for range 18_000 {
			at, before := n.now, n.down.Stats.Packets
			if n.run(ms, nil); n.down.Stats.Packets > before && at%(450*ms) != 0 {
				t.Fatalf("with a delay of %v, the leader sent at %v", delay, at)
			}
		}
		if sent := n.down.Stats.Packets - first; sent != 10 || n.a.Dead(n.now) || n.b.Dead(n.now) {
			t.Errorf("with a delay of %v, it sent %d packets in 18 s", delay, sent)
		}
	}
}
