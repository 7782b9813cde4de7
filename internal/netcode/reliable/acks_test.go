package reliable

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func TestAckNamesTheOneMissingPacket(t *testing.T) {
	e := newEnd(t)
	for _, seq := range []uint64{95, 96, 98, 99, 100} {
		e.Keep(seq, true, 0)
	}
	envelope := decode(t, e.pack(0))
	if envelope.Ack != 100 || envelope.AckBits != 0b11011 {
		t.Fatalf("ack %d, bits %b", envelope.Ack, envelope.AckBits)
	}
	for seq := uint64(95); seq <= 100; seq++ {
		if got := acknowledges(envelope.Ack, envelope.AckBits, seq); got != (seq != 97) {
			t.Errorf("packet %d acknowledged: %v", seq, got)
		}
	}
}

func TestReceivedAgreesWithASet(t *testing.T) {
	for _, start := range []uint64{400, 1<<16 - 500, 1<<32 - 500} {
		random := rand.New(rand.NewPCG(start, 0))
		window, seen, highest := received{}, map[uint64]bool{}, start
		for range 20000 {
			seq := highest - 300 + random.Uint64N(305)
			if random.IntN(300) == 0 {
				seq = highest + random.Uint64N(400)
			}
			want := !seen[seq] && (len(seen) == 0 || seq+replayWindow >= window.highest)
			if window.isNew(seq) != want {
				t.Fatalf("seq %d with highest %d: new is %v", seq, window.highest, !want)
			}
			if want {
				window.add(seq)
				seen[seq], highest = true, max(highest, seq)
			}
		}
	}
}

func TestCountersPass16And32Bits(t *testing.T) {
	for _, start := range []uint64{1<<16 - 20, 1<<32 - 20} {
		n := newNetwork(t, lossy(0.2))
		for _, e := range []*end{n.a, n.b} {
			e.nextSeq, e.flights.first = start, math.MaxUint32-20
			e.out.Renumber(start)
			e.in.Reset(start)
		}
		n.run(1000*ms, n.chat)
		n.run(3000*ms, nil)
		if len(n.b.delivered) != 60 || n.a.out.Len() != 0 {
			t.Fatalf("from %d: %d delivered, %d pending", start, len(n.b.delivered), n.a.out.Len())
		}
		for i, message := range n.b.delivered {
			if message.Number != start+uint64(i) {
				t.Fatalf("message %d has number %d", i, message.Number)
			}
		}
	}
}

func TestRefusedEnvelopeChangesNothing(t *testing.T) {
	e := newEnd(t)
	e.push([]byte("x"))
	e.Keep(1, false, 0)
	for want, envelope := range map[error]*wirev1.Envelope{
		ErrRepeat: {Seq: 1, Position: 1},
		ErrBadAck: {Seq: 2, Ack: 9, Position: 1},
	} {
		if err := e.Receive(envelope, 50*ms); !errors.Is(err, want) || e.Heard() != 0 || e.out.Len() != 1 {
			t.Errorf("got %v, want %v; heard at %v, %d pending", err, want, e.Heard(), e.out.Len())
		}
	}
}

func TestAckLeavesBeforeItsBitsRunOut(t *testing.T) {
	e := newEnd(t)
	for seq := uint64(1); seq <= 16; seq++ {
		if e.Due(0) {
			t.Fatalf("due after %d packets that asked for nothing", seq-1)
		}
		e.Keep(seq, false, 0)
	}
	if !e.Due(0) {
		t.Fatal("not due")
	}
}
