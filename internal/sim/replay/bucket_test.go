package replay

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rally/rally/internal/base/blob"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// flaky is storage that can be switched off. It tells of each write that it is asked for.
type flaky struct {
	blob.Store
	down atomic.Bool
	puts chan error
}

func (f *flaky) Put(ctx context.Context, name string, data []byte) error {
	err := errors.New("down")
	if !f.down.Load() {
		err = f.Store.Put(ctx, name, data)
	}
	select {
	case f.puts <- err:
	default:
	}
	return err
}

func (f *flaky) Get(ctx context.Context, name string) ([]byte, error) {
	if f.down.Load() {
		return nil, errors.New("down")
	}
	return f.Store.Get(ctx, name)
}

func TestABucketKeepsASegmentThroughAnOutage(t *testing.T) {
	folder, err := blob.OpenFolder(t.TempDir())
	must(t, err)
	storage, settings := &flaky{Store: folder, puts: make(chan error, 1)}, DefaultSettings()
	settings.FlushInterval, settings.UploadInterval = time.Millisecond, time.Millisecond
	r, err := NewRecorder(Config{Archive: In(storage), Settings: settings})
	must(t, err)
	p := play(t, 1)
	segment := p.own(r, 1, 0, 10)
	must(t, <-storage.puts)
	storage.down.Store(true)
	for tick := uint64(11); tick <= lastTick; tick++ {
		segment.Entry(tick, p.entries[tick])
	}
	segment.Close()
	for <-storage.puts == nil {
		continue
	}
	if err := Fetch(t.Context(), matchID, new(bytes.Buffer), r.config.Archive); !errors.Is(err, ErrUnavailable) {
		t.Errorf("in the outage, a fetch gave %v", err)
	}
	storage.down.Store(false)
	if report, err := verify(fetch(t, r)); err != nil || report.Ticks != lastTick || len(report.Caveats()) > 0 || r.pending.Load() != 0 {
		t.Errorf("got %v, %d bytes pending, and:\n%s", err, r.pending.Load(), report)
	}

	must(t, storage.Put(t.Context(), "replays/"+matchID+"/notes.txt", nil))
	_, err = sweep(t.Context(), r.config.Archive, settings, time.Now().Add(2*settings.MaxAge))
	must(t, err)
	_, err = storage.Get(t.Context(), "replays/"+matchID+"/notes.txt")
	must(t, err)
	if err := Fetch(t.Context(), matchID, new(bytes.Buffer), r.config.Archive); !errors.Is(err, ErrNotFound) {
		t.Errorf("past its retention, a fetch gave %v", err)
	}
}

func TestAReplayLeavesOutWhatTheMatchWentBackOn(t *testing.T) {
	r, p := newRecorder(t, DefaultSettings()), play(t, 1)
	p.own(r, 1, 0, 25)
	p.own(r, 2, 20, 35)
	for timeline, until := range map[uint64]uint64{1: 18, 2: lastTick} {
		match, err := sim.Restore(counterGame(1, 0)[0], p.checkpoints[12])
		must(t, err)
		match.Branch(timeline)
		checkpoint, err := match.Checkpoint()
		must(t, err)
		segment := r.Record(matchID, 2+timeline)
		segment.Checkpoint(12, checkpoint)
		for tick := uint64(13); tick <= until; tick++ {
			entry := &logv1.Entry{Tick: tick, Hash: new(uint32), Inputs: []*logv1.Input{{Payload: make([]byte, 1+timeline)}}}
			must(t, match.Step(entry))
			encoded, err := entry.MarshalVT()
			must(t, err)
			segment.Entry(tick, encoded)
		}
	}
	report, err := verify(fetch(t, r))
	if err != nil || report.Ticks != lastTick || len(report.Caveats()) > 0 || !slices.Equal(report.Rewinds, []uint64{12}) || !slices.Equal(report.Epochs, []uint64{1, 4}) {
		t.Errorf("got %v and:\n%s", err, report)
	}
}
