package replica

import (
	"slices"
	"testing"
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// feeder plays an owner that heeds no limit, and keeps the answers.
type feeder struct {
	*simNode
	answers []*peerv1.Message
}

func newFeeder(t *testing.T) *feeder {
	f := &feeder{simNode: calmWorld(t, 1).nodes[0]}
	f.env = f
	return f
}

func (f *feeder) Send(_ NodeID, m *peerv1.Message) {
	f.answers = append(f.answers, &peerv1.Message{Kind: m.Kind, Tick: m.Tick, Receipt: m.Receipt})
}

func (f *feeder) Offload(work, done func()) { f.after(0, func() { work(); done() }) }

func (f *feeder) say(m *peerv1.Message) (answer *peerv1.Message) {
	f.answers = append(f.answers[:0], nil)
	f.Receive(2, m)
	return f.answers[len(f.answers)-1]
}

// opens reports whether a new stream takes a checkpoint.
func (f *feeder) opens(stream uint64, id string) bool {
	f.say(&peerv1.Message{Kind: peerv1.Kind_KIND_OPEN, Stream: stream, MatchId: id})
	return f.say(&peerv1.Message{Kind: peerv1.Kind_KIND_CHECKPOINT, Stream: stream, Data: []byte{1}}).Kind == peerv1.Kind_KIND_CONFIRM
}

func (f *feeder) piece(stream uint64, piece *peerv1.Piece, size int) peerv1.TransferState {
	return f.say(&peerv1.Message{Kind: peerv1.Kind_KIND_PIECE, Stream: stream, Tick: 1, Piece: piece, Data: make([]byte, size)}).Receipt.State
}

func TestStreamsOfOnePeerAreBounded(t *testing.T) {
	f := newFeeder(t)
	if f.opens(1, string(make([]byte, maxMatchID+1))) {
		t.Error("a name over the limit was kept")
	}
	for stream := range uint64(maxCopies + 1) {
		if opened := f.opens(stream, time.Duration(stream).String()); opened != (stream < maxCopies) {
			t.Fatalf("stream %d opened: %v", stream, opened)
		}
	}
	if refused := f.TakeOverLimit(); refused != 2 {
		t.Errorf("%d refusals were counted", refused)
	}
}

func TestEntriesAfterACheckpointAreBounded(t *testing.T) {
	for size, fit := range map[int]uint64{1: maxLogEntries, 8 << 20: maxLogBytes / (8 << 20)} {
		f := newFeeder(t)
		f.opens(1, "match")
		entry := func(tick uint64) *peerv1.Message {
			return f.say(&peerv1.Message{Kind: peerv1.Kind_KIND_ENTRY, Stream: 1, Tick: tick, Data: simNoise()[:size]})
		}
		for tick := range fit {
			entry(tick + 1)
		}
		if answer := entry(fit + 1); answer.Kind != peerv1.Kind_KIND_GAP || answer.Tick != fit {
			t.Errorf("entry %d of %d bytes got %v", fit+1, size, answer)
		}
		f.say(&peerv1.Message{Kind: peerv1.Kind_KIND_CHECKPOINT, Stream: 1, Tick: 1, Data: []byte{1}})
		if answer := entry(fit + 1); answer.Kind != peerv1.Kind_KIND_CONFIRM {
			t.Errorf("after a checkpoint it got %v", answer)
		}
	}
}

func TestMalformedTransfersAreRefused(t *testing.T) {
	for name, test := range map[string]struct {
		piece *peerv1.Piece
		size  int
	}{
		"no description":             {nil, 10},
		"over the limit":             {&peerv1.Piece{PayloadSize: maxCheckpoint + 1, CheckpointSize: maxCheckpoint + 1}, pieceSize},
		"a delta that grows too far": {&peerv1.Piece{PayloadSize: 10, CheckpointSize: maxCheckpoint + 1, Delta: true}, 10},
		"more than it said":          {&peerv1.Piece{PayloadSize: 10, CheckpointSize: 10}, 11},
		"a crumb":                    {&peerv1.Piece{PayloadSize: pieceSize, CheckpointSize: pieceSize}, minPiece - 1},
		"a delta from another tick":  {&peerv1.Piece{PayloadSize: 10, CheckpointSize: 100, Delta: true, BaseTick: 7}, 10},
		"a delta that is noise":      {&peerv1.Piece{PayloadSize: 10, CheckpointSize: 100, Delta: true}, 10},
	} {
		f := newFeeder(t)
		f.opens(1, "match")
		f.piece(1, test.piece, test.size)
		f.world.run(ms)
		if c := f.copies.items[0]; f.piece(1, test.piece, 0) != refused || c.log.Base != 0 || c.owner.assembling != 0 {
			t.Errorf("%s: the answer is %v, and %d bytes are reserved", name, f.answers, c.owner.assembling)
		}
	}
}

func TestCheckpointsUnderWayAreBoundedAndExpire(t *testing.T) {
	f := newFeeder(t)
	largest := func(stream, transfer uint64) peerv1.TransferState {
		f.opens(stream, time.Duration(stream).String())
		return f.piece(stream, &peerv1.Piece{Transfer: transfer, PayloadSize: maxCheckpoint, CheckpointSize: maxCheckpoint}, pieceSize)
	}
	if states := []peerv1.TransferState{largest(1, 1), largest(2, 2), largest(3, 3)}; !slices.Equal(states, []peerv1.TransferState{receiving, receiving, refused}) {
		t.Errorf("three of the largest were answered with %v", states)
	}
	f.world.run(abandonAfter + time.Second)
	if state := largest(3, 4); state != receiving {
		t.Errorf("after the others were given up, it was %v", state)
	}
}
