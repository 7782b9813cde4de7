package snapshot_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
)

func TestFragmentsJoinInAnyOrder(t *testing.T) {
	body := bytes.Repeat([]byte("0123456"), 400)
	pieces := slices.Collect(slices.Chunk(body, reliable.FragmentSize))
	var a snapshot.Assembler
	for i, index := range []uint32{2, 0, 2, 1} {
		got, complete, err := a.Add(0, snapshot.Header{Tick: 1}, index, 3, pieces[index])
		if err != nil || complete != (i == 3) || (complete && !bytes.Equal(got, body)) {
			t.Fatalf("piece %d: %d bytes, complete %v, error %v", i, len(got), complete, err)
		}
	}
}

func TestReassemblyIsBounded(t *testing.T) {
	var a snapshot.Assembler
	piece := make([]byte, reliable.FragmentSize)
	add := func(at time.Duration, tick uint64, index uint32) bool {
		_, complete, _ := a.Add(at, snapshot.Header{Tick: tick}, index, 2, piece)
		return complete
	}
	for tick := range uint64(6) {
		add(0, tick+1, 0)
	}
	if add(0, 2, 1) {
		t.Error("more than four snapshots were kept")
	}
	if !add(time.Second, 3, 1) {
		t.Error("a recent snapshot was dropped")
	}
	if add(3*time.Second, 6, 1) {
		t.Error("a fragment outlived its time-out")
	}
	if _, _, err := a.Add(0, snapshot.Header{Tick: 9}, 0, 1<<20, piece); !errors.Is(err, snapshot.ErrMalformed) {
		t.Errorf("a gigabyte snapshot gave %v", err)
	}
}
