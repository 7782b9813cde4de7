package replay

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/rally/rally/internal/sim"
)

// Why there is no replay to fetch.
var (
	ErrNotFound    = errors.New("no replay of the match: it was not recorded, or is past its retention")
	ErrUnavailable = errors.New("storage does not answer")
)

// Fetch joins the segments of a match into one replay. A segment that is damaged counts up to the
// damage. Nothing is written to out unless there is something to replay.
//
// Owners record only committed ticks, so where the segments of one timeline overlap they agree and
// the first will do. A match that went back has several timelines, and each ends where the next begins.
func Fetch(ctx context.Context, matchID string, out io.Writer, archives ...Archive) error {
	var sources []*source
	var files []io.ReadCloser
	defer func() {
		for _, file := range files {
			_ = file.Close()
		}
	}()
	for _, archive := range archives {
		more, err := archive.open(ctx, matchID)
		files = append(files, more...)
		if err != nil {
			return err
		}
	}
	for _, file := range files {
		sources = append(sources, openSource(file))
	}
	if !slices.ContainsFunc(sources, func(s *source) bool { return s.err == nil }) {
		for _, s := range sources {
			if !errors.Is(s.err, ErrTruncated) {
				return s.err
			}
		}
		return ErrNotFound
	}
	slices.SortStableFunc(sources, func(a, b *source) int {
		return cmp.Or(cmp.Compare(a.timeline, b.timeline), cmp.Compare(a.opening.number, b.opening.number), cmp.Compare(a.epoch, b.epoch))
	})
	cutLostTicks(sources)
	j := joiner{out: bufio.NewWriterSize(out, 64<<10)}
	_, j.err = j.out.Write(appendPreamble(nil))
	for _, s := range sources {
		j.add(s)
	}
	j.write(record{kind: kindClose})
	return cmp.Or(j.err, j.out.Flush())
}

// source is a segment that has been read as far as its checkpoint.
type source struct {
	reader          *reader
	epoch, timeline uint64
	node            []byte
	opening         record
	// schema is zero until it has been read, and for a game that has none.
	schema record
	// until is the last of its ticks that the match did not go back on.
	until uint64
	err   error
}

func openSource(file io.Reader) *source {
	s := new(source)
	s.reader, s.err = newReader(file)
	for s.err == nil && s.opening.kind != kindCheckpoint {
		s.opening, s.err = s.reader.next()
		if s.opening.kind == kindOwner {
			s.epoch, s.node = s.opening.number, slices.Clone(s.opening.data)
		}
	}
	if errors.Is(s.err, io.EOF) {
		s.err = fmt.Errorf("%w: a segment has no checkpoint", ErrCorrupt)
	}
	s.opening.data = slices.Clone(s.opening.data)
	// One that cannot be read is for Verify to report.
	checkpoint, _ := sim.DecodeCheckpoint(s.opening.data)
	s.timeline = checkpoint.GetTimeline()
	return s
}

// cutLostTicks takes sources in order.
func cutLostTicks(sources []*source) {
	until, earliest := uint64(math.MaxUint64), uint64(math.MaxUint64)
	for i, s := range slices.Backward(sources) {
		if i+1 < len(sources) && s.timeline != sources[i+1].timeline {
			until = earliest
		}
		s.until, earliest = until, min(earliest, s.opening.number)
	}
}

type joiner struct {
	out     *bufio.Writer
	scratch []byte
	begun   bool
	// last is the newest tick written.
	last uint64
	err  error
}

func (j *joiner) add(s *source) {
	// A segment is named only once it adds a tick: a node may have opened a match and never won it.
	named := s.err == nil && !j.begun && s.opening.number <= s.until
	if named {
		j.open(s)
	}
	for s.err == nil && j.err == nil {
		var r record
		r, s.err = s.reader.next()
		if r.kind == kindSchema && named {
			j.write(r)
		} else if r.kind == kindSchema {
			s.schema = record{kind: kindSchema, data: slices.Clone(r.data)}
		}
		if r.kind == kindEntry && r.number > s.until {
			return
		}
		if r.kind == kindCheckpoint && named && r.number == j.last {
			j.write(r)
		}
		if r.kind != kindEntry || r.number <= j.last {
			continue
		}
		if !named {
			named = true
			j.open(s)
		}
		j.write(r)
		j.last = r.number
	}
	if errors.Is(s.err, ErrUnavailable) {
		j.err = s.err
	}
	// A truncated segment is no news: its owner died, or is still writing.
	if s.err != nil && !errors.Is(s.err, io.EOF) && !errors.Is(s.err, ErrTruncated) {
		j.write(record{kindNote, s.epoch, []byte(s.err.Error())})
	}
}

func (j *joiner) open(s *source) {
	j.write(record{kindOwner, s.epoch, s.node})
	if s.opening.number >= j.last {
		j.write(s.opening)
		j.begun, j.last = true, s.opening.number
	}
	if s.schema.kind == kindSchema {
		j.write(s.schema)
	}
}

func (j *joiner) write(r record) {
	if j.err == nil {
		j.scratch = appendRecord(j.scratch[:0], r)
		_, j.err = j.out.Write(j.scratch)
	}
}
