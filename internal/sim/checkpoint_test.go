package sim

import (
	"math"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/game"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func TestHeaderIsReadWithoutTheRest(t *testing.T) {
	s := newDigest(1)
	s.tick = 7
	encoded := must(s.Checkpoint())
	header := must(CheckpointHeader(encoded[:len(encoded)-1]))
	if !proto.Equal(header.Start, s.start) || header.Version != 3 || header.Tick != 7 || header.Save != nil {
		t.Errorf("the header is %v", header)
	}
	for _, broken := range [][]byte{nil, encoded[:5], {0xff}} {
		if _, err := CheckpointHeader(broken); err == nil {
			t.Errorf("%x has a header", broken)
		}
	}
}

func TestFullestOutboxFitsItsShareOfACheckpoint(t *testing.T) {
	s := newDigest(1)
	outbox, empty := &s.seats[0].Outbox, len(must(s.Checkpoint()))
	add := func(kind wirev1.MessageKind, size int) {
		outbox.Add(&Message{Kind: kind, Tick: math.MaxUint64, Payload: make([]byte, size)})
	}
	for range 2 * game.MaxSave / game.MaxMessage {
		add(wirev1.MessageKind_MESSAGE_KIND_CHECKPOINT, game.MaxMessage)
	}
	for len(outbox.messages) < MaxOutboxMessages-1 {
		add(wirev1.MessageKind_MESSAGE_KIND_FRAME, MaxOutboxBytes/MaxOutboxMessages)
	}
	add(wirev1.MessageKind_MESSAGE_KIND_FRAME, game.MaxMessage)
	if stored := len(must(s.Checkpoint())) - empty; outbox.Lost != 0 || stored > maxStoredOutbox {
		t.Errorf("an outbox that lost %d messages takes %d bytes, and its share is %d", outbox.Lost, stored, maxStoredOutbox)
	}
}
