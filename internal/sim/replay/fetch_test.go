package replay

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSegmentsJoinIntoOneReplay(t *testing.T) {
	type owner struct{ epoch, from, to uint64 }
	p := play(t, 1)
	for name, test := range map[string]struct {
		owners  []owner
		ticks   int
		epochs  []uint64
		caveats string
	}{
		"one owner":             {[]owner{{1, 0, 40}}, 40, []uint64{1}, ""},
		"an overlap":            {[]owner{{1, 0, 25}, {2, 12, 40}}, 40, []uint64{1, 2}, ""},
		"a step back, twice":    {[]owner{{1, 0, 20}, {2, 18, 22}, {3, 15, 40}}, 40, []uint64{1, 3}, ""},
		"a node that never won": {[]owner{{1, 0, 40}, {2, 12, 12}}, 40, []uint64{1}, ""},
		"a gap":                 {[]owner{{1, 0, 12}, {3, 30, 40}}, 22, []uint64{1, 3}, "ticks 13 to 30 are missing"},
		"no beginning":          {[]owner{{2, 30, 40}}, 10, []uint64{2}, "ticks 1 to 30 are missing"},
		"no end":                {[]owner{{1, 0, 33}}, 33, []uint64{1}, "stops at tick 33, before the end"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecorder(t, DefaultSettings())
			for _, o := range test.owners {
				p.own(r, o.epoch, o.from, o.to) // left open, as by a crash
			}
			report, err := verify(fetch(t, r))
			must(t, err)
			caveats := strings.Join(report.Caveats(), "\n")
			if report.Ticks != test.ticks || !slices.Equal(report.Epochs, test.epochs) ||
				!strings.Contains(caveats, test.caveats) || (caveats == "") != (test.caveats == "") {
				t.Errorf("got:\n%s", report)
			}
		})
	}
}

func TestADamagedSegmentCountsUpToTheDamage(t *testing.T) {
	r, p := newRecorder(t, DefaultSettings()), play(t, 1)
	p.own(r, 1, 0, 30).Close()
	p.own(r, 2, 30, lastTick).Close()
	fetch(t, r)
	paths, err := filepath.Glob(filepath.Join(string(r.config.Archive.(Folder)), matchID, "*"))
	must(t, err)
	segment, err := os.ReadFile(paths[0])
	must(t, err)
	segment[bytes.Index(segment, p.entries[20])]++
	must(t, os.WriteFile(paths[0], segment, 0o600))

	report, err := verify(fetch(t, r))
	must(t, err)
	for _, want := range []string{"verified 29 ticks", "ticks 20 to 30 are missing", "epoch 1 was damaged"} {
		if !strings.Contains(report.String(), want) {
			t.Errorf("no %q in:\n%s", want, report)
		}
	}
}

func TestAnIDIsNeverAPath(t *testing.T) {
	r, p := newRecorder(t, DefaultSettings()), play(t, 1)
	ids := []string{"../up", "a/b", ".", "", "名前", strings.Repeat("x", 300)}
	for _, id := range ids {
		r.Record(id, 1).Checkpoint(0, p.checkpoints[0])
	}
	r.Close()
	<-r.stopped
	if paths, _ := filepath.Glob(filepath.Join(string(r.config.Archive.(Folder)), "*", "*.replay")); len(paths) != len(ids) {
		t.Errorf("the folder holds %q", paths)
	}
	var file bytes.Buffer
	if err := Fetch(t.Context(), "a/../unknown", &file, r.config.Archive); !errors.Is(err, ErrNotFound) || file.Len() > 0 {
		t.Errorf("an unknown match gave %v and %d bytes", err, file.Len())
	}
	for _, id := range ids {
		must(t, Fetch(t.Context(), id, &file, r.config.Archive))
	}
}

func TestEachOwnersSchemaComesAheadOfItsTicks(t *testing.T) {
	r, p := newRecorder(t, DefaultSettings()), play(t, 1)
	for epoch, ticks := range [][2]uint64{{0, 2}, {1, 3}, {3, 3}} {
		segment := r.Record(matchID, uint64(epoch+1))
		segment.Checkpoint(ticks[0], p.checkpoints[ticks[0]])
		segment.Schema([]byte{'a' + byte(epoch)})
		for tick := ticks[0] + 1; tick <= ticks[1]; tick++ {
			segment.Entry(tick, p.entries[tick])
		}
	}
	file, err := newReader(bytes.NewReader(fetch(t, r)))
	must(t, err)
	var order []byte
	for next, err := file.next(); err == nil; next, err = file.next() {
		switch next.kind {
		case kindSchema:
			order = append(order, next.data...)
		case kindEntry:
			order = append(order, '0'+byte(next.number))
		}
	}
	if string(order) != "a12b3" {
		t.Errorf("the order is %s", order)
	}
}
