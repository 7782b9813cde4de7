package replay

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// storeMatch leaves a sparse segment that was last written some time ago, and returns a check that it is kept.
func storeMatch(t *testing.T, dir, id string, size int64, age time.Duration) (kept func() bool) {
	file, err := createSegment(dir, id, 1)
	must(t, err)
	must(t, errors.Join(file.Truncate(size), file.Close(), os.Chtimes(file.Name(), time.Now(), time.Now().Add(-age))))
	return func() bool {
		_, err := os.Stat(file.Name())
		return err == nil
	}
}

func TestByDefaultTheFolderIsSweptToAWeekAnd10GiBEveryFiveMinutes(t *testing.T) {
	for name, c := range map[string]struct {
		size int64
		age  time.Duration
		kept bool
	}{
		"a week old":          {1, 168 * time.Hour, true},
		"older":               {1, 168*time.Hour + time.Second, false},
		"10 GiB":              {10 << 30, time.Hour, true},
		"larger":              {10<<30 + 1, time.Minute, false},
		"larger, but running": {10<<30 + 1, 59 * time.Second, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				go Retain(t.Context(), Folder(dir), DefaultSettings(), slog.New(slog.DiscardHandler))
				synctest.Wait()
				kept := storeMatch(t, dir, matchID, c.size, c.age-5*time.Minute)
				time.Sleep(5 * time.Minute)
				synctest.Wait()
				if kept() != c.kept {
					t.Errorf("kept: %v", kept())
				}
			})
		})
	}
}

func TestByDefaultARecordingStopsAt1GiBOr64MiBUnwritten(t *testing.T) {
	for name, nearLimit := range map[string]func(s *Segment, room int64){
		"segment":   func(s *Segment, room int64) { s.size = 1<<30 - room },
		"unwritten": func(s *Segment, room int64) { s.recorder.pending.Store(64<<20 - room) },
	} {
		for over := range 2 {
			r := newRecorder(t, DefaultSettings())
			segment := r.Record(matchID, 1)
			nearLimit(segment, 100)
			segment.Entry(1, make([]byte, 100+over))
			r.Close()
			<-r.stopped
			if stopped := r.config.Metrics.ReplayErrors.Value(); stopped != uint64(over) {
				t.Errorf("%s, %d over its limit: %d recordings stopped", name, over, stopped)
			}
		}
	}
}

func TestADeadDiskHoldsUpAShutdownForTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, dead := newRecorder(t, DefaultSettings()), &disk{stalled: make(chan struct{})}
		defer close(dead.stalled)
		r.create = func(string, uint64) (io.WriteCloser, error) { return dead, nil }
		r.Record(matchID, 1).Checkpoint(0, nil)
		began := time.Now()
		r.Close()
		if took := time.Since(began); took != 2*time.Second {
			t.Errorf("closing took %v", took)
		}
	})
}

func TestARecordOver256MiBIsCorrupt(t *testing.T) {
	for length, want := range map[uint32]error{256 << 20: ErrTruncated, 256<<20 + 1: ErrCorrupt} {
		header := binary.LittleEndian.AppendUint32([]byte{byte(kindEntry)}, length)
		header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(header, castagnoli))
		r, err := newReader(bytes.NewReader(append(appendPreamble(nil), header...)))
		must(t, err)
		if _, err := r.next(); !errors.Is(err, want) {
			t.Errorf("a length of %d gave %v", length, err)
		}
	}
}

func TestASegmentHoldsOnTo16KiBBetweenWrites(t *testing.T) {
	for size, kept := range map[int]int{16 << 10: 16 << 10, 16<<10 + 1: 0} {
		segment := newRecorder(t, DefaultSettings()).Record(matchID, 1)
		segment.pending = make([]byte, 0, size)
		must(t, segment.flush())
		if cap(segment.spare) != kept {
			t.Errorf("of a buffer of %d bytes, %d are kept", size, cap(segment.spare))
		}
	}
}

func TestAnIDOfUpTo100CharactersNamesItsFolder(t *testing.T) {
	for length, plain := range map[int]bool{100: true, 101: false} {
		id := strings.Repeat("x", length)
		if folder := matchFolder("", id); (folder == id) != plain {
			t.Errorf("an id of %d characters has the folder %s", length, folder)
		}
	}
}
