package reliable

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rally/rally/internal/lab/netsim"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func lossy(loss float64) netsim.Profile {
	return netsim.Profile{Delay: 50 * ms, Jitter: 5 * ms, Loss: loss}
}

func TestCleanLinkPaysNothing(t *testing.T) {
	n := newNetwork(t, lossy(0))
	n.run(10*time.Second, n.chat)
	if counts := n.a.Counts(); counts.Repeats+counts.Resends+counts.Lost != 0 || n.up.Stats.Packets != 600 {
		t.Fatalf("%+v in %d packets", counts, n.up.Stats.Packets)
	}
}

func TestRepeatsFollowLoss(t *testing.T) {
	n := newNetwork(t, lossy(0))
	previous := 1
	for _, profile := range []netsim.Profile{lossy(0.03), lossy(0.2), {Delay: 50 * ms, Loss: 0.2, Burst: 4}} {
		n.up.Profile = profile
		n.run(20*time.Second, n.chat)
		if n.a.Copies() <= previous {
			t.Fatalf("%d copies after %d, on %+v", n.a.Copies(), previous, profile)
		}
		previous = n.a.Copies()
	}
	n.up.Profile = lossy(0)
	n.run(15*time.Second, n.chat)
	if n.a.Copies() != 1 {
		t.Fatalf("%d copies on a link that is clean again", n.a.Copies())
	}
}

func TestLoneMessageIsRepeatedOnALossyLink(t *testing.T) {
	n := newNetwork(t, lossy(0.2))
	n.run(10*time.Second, n.chat)
	n.up.Profile = lossy(0)
	n.run(time.Second, nil)
	before := len(n.b.delivered)
	n.up.Outage(n.time(), 30*ms)
	n.a.push([]byte("x"))
	n.run(100*ms, nil)
	if len(n.b.delivered) != before+1 {
		t.Fatal("it waited for a resend")
	}
}

func TestRepeatsDoNotChokeAThinLink(t *testing.T) {
	// Single copies take 8 KB a second, and all the repeats that the loss calls for 25.
	n := newNetwork(t, netsim.Profile{Delay: 50 * ms, Loss: 0.15, Rate: 12_000, Queue: 10 * time.Second})
	n.run(10*time.Second, n.chat)
	for range 50 {
		n.run(time.Second, n.chat)
		if n.a.out.Len() > 120 || n.a.RTT() > time.Second {
			t.Fatalf("at %v, %d messages are pending and the RTT is %v", n.now, n.a.out.Len(), n.a.RTT())
		}
	}
}

func TestLongerPathIsNotTakenForAQueue(t *testing.T) {
	n := newNetwork(t, lossy(0))
	n.run(5*time.Second, n.chat)
	n.up.Profile.Delay = 250 * ms
	n.run(4*time.Second, n.chat)
	if n.a.Allowance(n.now) < 20_000 || n.a.out.Len() > 25 {
		t.Fatalf("the allowance is %d, with %d pending", n.a.Allowance(n.now), n.a.out.Len())
	}
}

func TestLargeMessagesSurviveLoss(t *testing.T) {
	n := newNetwork(t, netsim.Profile{Delay: 20 * ms, Jitter: 10 * ms, Loss: 0.15, Duplicate: 0.1})
	random := rand.NewChaCha8([32]byte{})
	var sent [][]byte
	for _, size := range []int{0, 1, 999, 1000, 1001, 2000, MaxMessage, MaxMessage, MaxMessage, MaxMessage, MaxMessage, 7} {
		payload := make([]byte, size)
		_, _ = random.Read(payload)
		n.a.push(payload)
		sent = append(sent, payload)
	}
	n.run(20*time.Second, nil)
	if len(n.b.delivered) != len(sent) {
		t.Fatalf("%d of %d delivered", len(n.b.delivered), len(sent))
	}
	for i, message := range n.b.delivered {
		if !bytes.Equal(message.Payload, sent[i]) {
			t.Errorf("message %d differs", i)
		}
	}
	if _, err := n.a.out.Push(Message{Payload: make([]byte, MaxMessage+1)}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("an oversized message gave %v", err)
	}
}

func TestSenderStaysWithinTheWindow(t *testing.T) {
	e := newEnd(t)
	for range 2 * WindowMessages {
		e.push(nil)
	}
	sent := 0
	for _, packet := range e.flush(0) {
		sent += len(decode(t, packet).Messages)
	}
	if sent != WindowMessages {
		t.Fatalf("sent %d", sent)
	}
}

func TestSteadyPacketsAllocateNothing(t *testing.T) {
	a, b := newEnd(t), newEnd(t)
	var decoder Decoder
	var envelope wirev1.Envelope
	inputs := &wirev1.Inputs{Tick: 9, Data: [][]byte{{1}, {2}, {3}, {4}}}
	buffer := make([]byte, 0, MaxEnvelope)
	var now time.Duration
	allocations := testing.AllocsPerRun(200, func() {
		now += 8 * ms
		envelope.Inputs = inputs
		got, _ := decoder.Decode(a.Pack(buffer, &envelope, now))
		if err := b.Receive(got, now); err != nil {
			t.Fatal(err)
		}
		b.Keep(got.Seq, false, now)
		a, b = b, a
	})
	if allocations != 0 {
		t.Fatalf("%v allocations a packet", allocations)
	}
}
