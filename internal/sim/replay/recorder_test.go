package replay

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// disk takes so many bytes and is then full. While stalled is open, a write hangs.
type disk struct {
	written bytes.Buffer
	room    int
	stalled chan struct{}
	closed  bool
}

func (d *disk) Write(data []byte) (int, error) {
	if d.stalled != nil {
		<-d.stalled
	}
	n, _ := d.written.Write(data[:min(len(data), d.room-d.written.Len())])
	if n < len(data) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func (d *disk) Close() error {
	d.closed = true
	return nil
}

func TestWhateverStopsARecordingIsLoggedOnceAndLeavesAReplay(t *testing.T) {
	for want, arrange := range map[string]func(*disk, *Settings){
		"no space left":                   func(d *disk, _ *Settings) { d.room = 600 },
		"reached its limit of 600 bytes":  func(_ *disk, s *Settings) { s.MaxSegmentBytes = 600 },
		"behind by the limit of 600 byte": func(d *disk, s *Settings) { d.stalled, s.MaxPendingBytes = make(chan struct{}), 600 },
	} {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d, settings := &disk{room: 1 << 20}, DefaultSettings()
				arrange(d, &settings)
				var log bytes.Buffer
				r, err := NewRecorder(Config{Archive: Folder(t.TempDir()), Settings: settings, Log: slog.New(slog.NewTextHandler(&log, nil))})
				must(t, err)
				r.create = func(string, uint64) (io.WriteCloser, error) { return d, nil }

				p, began := play(t, 1), time.Now()
				segment := p.own(r, 1, 0, 0)
				for tick := uint64(1); tick <= lastTick; tick++ {
					time.Sleep(time.Second)
					segment.Entry(tick, p.entries[tick])
				}
				segment.Close()
				if took := time.Since(began); took != lastTick*time.Second {
					t.Errorf("the match was held up: it took %v", took)
				}
				if d.stalled != nil {
					close(d.stalled)
				}
				r.Close()

				if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), want) || r.config.Metrics.ReplayErrors.Value() != 1 {
					t.Errorf("the log is %q", log.String())
				}
				if !d.closed || r.pending.Load() != 0 {
					t.Errorf("closed: %v, with %d bytes pending", d.closed, r.pending.Load())
				}
				if report, err := verify(d.written.Bytes()); err != nil || !report.Truncated || report.Ticks == 0 {
					t.Errorf("got %v and:\n%s", err, report)
				}
			})
		})
	}
}

func TestTicksReachTheFolderWhileTheMatchRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder(t, DefaultSettings())
		defer play(t, 1).own(r, 1, 0, 5).Close()
		time.Sleep(100 * time.Millisecond)
		synctest.Wait()
		var file bytes.Buffer
		must(t, Fetch(t.Context(), matchID, &file, r.config.Archive))
		if report, err := verify(file.Bytes()); err != nil || report.Ticks != 5 {
			t.Errorf("got %v and:\n%s", err, report)
		}
	})
}

func TestRetentionDeletesTheOldestMatchesAndNothingElse(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	store := func(id string, age time.Duration) {
		file, err := createSegment(dir, id, 1)
		must(t, err)
		must(t, errors.Join(file.Truncate(100), file.Close(), os.Chtimes(file.Name(), now, now.Add(-age))))
	}
	store("ancient", 100*time.Hour)
	store("old", 3*time.Hour)
	store("moved", 100*time.Hour)
	store("moved", time.Hour)
	store("running", time.Second)
	foreign := filepath.Join(dir, "ancient", "notes.replay")
	must(t, errors.Join(os.WriteFile(foreign, nil, 0o600), os.Chtimes(foreign, now, now.Add(-999*time.Hour))))

	for _, test := range []struct {
		maxBytes int64
		kept     []string
	}{
		{1000, []string{"moved", "old", "running"}},
		{300, []string{"moved", "running"}},
		{1, []string{"running"}},
	} {
		_, err := sweep(t.Context(), Folder(dir), Settings{MaxAge: 24 * time.Hour, MaxBytes: test.maxBytes}, now)
		must(t, err)
		matches, err := Folder(dir).survey(t.Context())
		must(t, err)
		var kept []string
		for _, match := range matches {
			kept = append(kept, filepath.Base(match.folder))
		}
		if !slices.Equal(kept, test.kept) {
			t.Errorf("within %d bytes, kept %v", test.maxBytes, kept)
		}
	}
	_, err := os.Stat(foreign)
	must(t, err)
}
