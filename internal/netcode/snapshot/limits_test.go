package snapshot_test

import (
	"encoding/binary"
	"errors"
	"testing"
	"time"

	"github.com/rally/rally/internal/netcode/snapshot"
)

func TestASnapshotHasAtMost525Fragments(t *testing.T) {
	for count, want := range map[uint32]error{525: nil, 526: snapshot.ErrMalformed} {
		if _, _, err := new(snapshot.Assembler).Add(0, snapshot.Header{Tick: 1}, 0, count, make([]byte, 1000)); !errors.Is(err, want) {
			t.Errorf("%d fragments: %v", count, err)
		}
	}
}

func TestAFragmentWaits2SecondsForTheRest(t *testing.T) {
	for wait, want := range map[time.Duration]bool{2 * time.Second: true, 2*time.Second + 1: false} {
		var a snapshot.Assembler
		_, _, _ = a.Add(0, snapshot.Header{Tick: 1}, 1, 2, []byte{1})
		if _, complete, _ := a.Add(wait, snapshot.Header{Tick: 1}, 0, 2, make([]byte, 1000)); complete != want {
			t.Errorf("after %v, complete is %v", wait, complete)
		}
	}
}

func TestAViewerHoldsAtMost1MiB(t *testing.T) {
	for size, want := range map[int]error{1<<20 - 8: nil, 1<<20 - 7: snapshot.ErrMalformed} {
		body := append(binary.AppendUvarint([]byte{1}, uint64(size+1)), make([]byte, size)...)
		if err := new(snapshot.Decoder).Apply(snapshot.Header{Tick: 1, Partial: true}, body); !errors.Is(err, want) {
			t.Errorf("an entity of %d bytes: %v", size, err)
		}
	}
}

func TestOnlyTheLast64SnapshotsCanBeAcknowledged(t *testing.T) {
	for sent, want := range map[uint64]bool{64: true, 65: false} {
		var e snapshot.Encoder
		for tick := range sent {
			e.Encode(nil, build(t, tick+1), snapshot.Viewer{}, snapshot.Limits{})
		}
		e.Ack(snapshot.StampOf(1, 0))
		if e.Acked() != want {
			t.Errorf("the first of %d is acknowledged: %v", sent, e.Acked())
		}
	}
}
