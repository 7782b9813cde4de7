package reliable

import (
	"errors"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func TestAnEnvelopeIsAtMost1120Bytes(t *testing.T) {
	for size, want := range map[int]error{1120: nil, 1121: ErrOversized} {
		// An unknown field, behind a tag and a length of two bytes each.
		packet := protowire.AppendBytes(protowire.AppendTag(nil, 99, protowire.BytesType), make([]byte, size-4))
		if _, err := new(Decoder).Decode(packet); !errors.Is(err, want) {
			t.Errorf("%d bytes: %v", len(packet), err)
		}
	}
}

func TestAPayloadIsCutAbove1000Bytes(t *testing.T) {
	for size, want := range map[int]error{1000: nil, 1001: ErrMalformed} {
		if err := new(Inbox).Accept([]*wirev1.Message{{Number: 1, Payload: make([]byte, size)}}); !errors.Is(err, want) {
			t.Errorf("%d bytes in one piece: %v", size, err)
		}
	}
}

func TestAMessageIsAtMost65KiB(t *testing.T) {
	for _, size := range []int{65 << 10, 65<<10 + 1} {
		_, sendErr := new(Outbox).Push(Message{Payload: make([]byte, size)})
		last := &wirev1.Message{Number: 1, Fragment: 66, Fragments: 67, Payload: make([]byte, size-66_000)}
		receiveErr := new(Inbox).Accept([]*wirev1.Message{last})
		if fits := size == 65<<10; (sendErr == nil) != fits || (receiveErr == nil) != fits {
			t.Errorf("%d bytes: %v to send, and %v to receive", size, sendErr, receiveErr)
		}
	}
}

func TestBothEndsKeepToAWindowOf512MessagesAnd256KiB(t *testing.T) {
	for size, want := range map[int]int{1: 512, 1000: 262} {
		sender, kept := newEnd(t), 0
		var in Inbox
		for number := range uint64(600) {
			sender.push(make([]byte, size))
			if in.Accept([]*wirev1.Message{{Number: number + 1, Payload: make([]byte, size)}}) == nil {
				kept++
			}
		}
		if sender.openParts() != want || kept != want {
			t.Errorf("of %d bytes each, %d messages may be sent and %d are kept", size, sender.openParts(), kept)
		}
	}
}

func TestAPacketMayCome256AfterItsTurn(t *testing.T) {
	e := newEnd(t)
	e.Keep(1000, false, 0)
	for seq, want := range map[uint64]error{1000 - 256: nil, 1000 - 257: ErrRepeat} {
		if err := e.Receive(&wirev1.Envelope{Seq: seq}, 0); !errors.Is(err, want) {
			t.Errorf("%d after 1000: %v", seq, err)
		}
	}
}

func TestAnAckWaitsAtMost20ms(t *testing.T) {
	e := newEnd(t)
	e.Keep(1, true, 0)
	if e.Deadline() != 20*ms {
		t.Errorf("it waits %v", e.Deadline())
	}
}

func TestASenderAwaitsTheFateOf1024Packets(t *testing.T) {
	e := newEnd(t)
	for range 3000 {
		e.pack(0)
	}
	if e.sent.Len() != 1024 {
		t.Errorf("it awaits %d", e.sent.Len())
	}
}

func TestAPacketHoldsAtMost64Messages(t *testing.T) {
	e := newEnd(t)
	for range 100 {
		e.push(nil)
	}
	if got := len(decode(t, e.pack(0)).Messages); got != 64 {
		t.Errorf("it holds %d", got)
	}
}

func TestAMessageRidesInAtMost6PacketsFromHalfAPercentOfLoss(t *testing.T) {
	for rate, want := range map[float64]int{0.0049: 1, 0.005: 2, 0.9: 6} {
		e := newEnd(t)
		e.loss.rate = rate
		if e.Copies() != want {
			t.Errorf("%d copies at a loss of %v", e.Copies(), rate)
		}
	}
}

func TestTheBudgetGoesFrom256KiBASecondUpTo2MiBAndDownTo4KiB(t *testing.T) {
	e := newEnd(t)
	first, now := e.budget.rate, time.Duration(0)
	observe := func(rtt func() time.Duration) float64 {
		for range 600 {
			now += 100 * ms
			e.budget.observe(e.settings, rtt(), 0, now)
		}
		return e.budget.rate
	}
	highest := observe(func() time.Duration { return 10 * ms })
	lowest := observe(func() time.Duration { return now / 10 })
	if first != 256<<10 || highest != 2<<20 || lowest != 4<<10 {
		t.Errorf("%.0f, then %.0f without a queue, and %.0f with one that grows", first, highest, lowest)
	}
}

func TestAQueueOf60msCutsTheBudget(t *testing.T) {
	for queue, wantCut := range map[time.Duration]bool{59 * ms: false, 60 * ms: true} {
		e := newEnd(t)
		e.budget.observe(e.settings, 0, 0, 0)
		e.budget.observe(e.settings, queue, 0, 200*ms)
		before := e.budget.rate
		e.budget.observe(e.settings, queue, 0, 400*ms)
		if (e.budget.rate < before) != wantCut {
			t.Errorf("a queue of %v took the rate from %.0f to %.0f", queue, before, e.budget.rate)
		}
	}
}

func TestAMessageIsRepeatedUntilItIsLostUnderOnceIn2000Times(t *testing.T) {
	// The square root of 0.05% lies between these.
	for rate, want := range map[float64]int{0.0223: 2, 0.0224: 3} {
		e := newEnd(t)
		e.loss.rate = rate
		if e.Copies() != want {
			t.Errorf("%d copies at a loss of %v", e.Copies(), rate)
		}
	}
}

func TestARepeatWaits20msForAPacketToRideIn(t *testing.T) {
	e := newEnd(t)
	e.loss.rate = 0.1
	e.push([]byte("x"))
	e.flush(0)
	if e.Deadline() != 20*ms {
		t.Errorf("it waits %v", e.Deadline())
	}
}
