package replay

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// ErrNotFound means that the folder holds nothing of a match.
var ErrNotFound = errors.New("no replay of the match: it was not recorded, or is past its retention")

// Fetch joins the segments of a match into one replay. A segment that is damaged counts up to the
// damage. Nothing is written to out unless there is something to replay.
//
// Owners record only committed ticks, which are never taken back, so where segments overlap they
// agree and the first will do.
func Fetch(dir, matchID string, out io.Writer) error {
	sources, err := openSources(matchFolder(dir, matchID))
	defer func() {
		for _, s := range sources {
			_ = s.file.Close()
		}
	}()
	if err != nil {
		return err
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
		return cmp.Or(cmp.Compare(a.opening.number, b.opening.number), cmp.Compare(a.epoch, b.epoch))
	})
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
	file    *os.File
	reader  *reader
	epoch   uint64
	opening record
	err     error
}

func openSources(folder string) ([]*source, error) {
	entries, err := listSegments(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	var sources []*source
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(folder, entry.Name()))
		if errors.Is(err, fs.ErrNotExist) {
			continue // swept since it was listed
		} else if err != nil {
			return sources, err
		}
		s := &source{file: file}
		s.reader, s.err = newReader(file)
		for s.err == nil && s.opening.kind != kindCheckpoint {
			s.opening, s.err = s.reader.next()
			if s.opening.kind == kindOwner {
				s.epoch = s.opening.number
			}
		}
		if errors.Is(s.err, io.EOF) {
			s.err = fmt.Errorf("%w: a segment has no checkpoint", ErrCorrupt)
		}
		s.opening.data = slices.Clone(s.opening.data)
		sources = append(sources, s)
	}
	return sources, nil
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
	named := s.err == nil && !j.begun
	if named {
		j.open(s)
	}
	for s.err == nil && j.err == nil {
		var r record
		r, s.err = s.reader.next()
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
	// A truncated segment is no news: its owner died, or is still writing.
	if s.err != nil && !errors.Is(s.err, io.EOF) && !errors.Is(s.err, ErrTruncated) {
		j.write(record{kindNote, s.epoch, []byte(s.err.Error())})
	}
}

func (j *joiner) open(s *source) {
	j.write(record{kind: kindOwner, number: s.epoch})
	if s.opening.number >= j.last {
		j.write(s.opening)
		j.begun, j.last = true, s.opening.number
	}
}

func (j *joiner) write(r record) {
	if j.err == nil {
		j.scratch = appendRecord(j.scratch[:0], r)
		_, j.err = j.out.Write(j.scratch)
	}
}
