package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"

	"github.com/rally/rally/internal/base/blob"
)

const bucketDir = "replays"

var partName = regexp.MustCompile(`^(\d+-[A-Z2-7]{8}\.replay)\.\d{6,}$`)

// bucket is an Archive in storage that cannot append. A segment is a series of numbered parts.
type bucket struct{ storage blob.Store }

func partOf(segment string, number int) string { return fmt.Sprintf("%s.%06d", segment, number) }

func (b bucket) create(r *Recorder, matchID string, epoch uint64) (io.WriteCloser, error) {
	return newUpload(r, b.storage, path.Join(bucketDir, blob.Escape(matchID), newSegmentName(epoch))), nil
}

func (b bucket) open(ctx context.Context, matchID string) (segments []io.ReadCloser, _ error) {
	readers := map[string]*partReader{}
	for object, err := range b.storage.List(ctx, path.Join(bucketDir, blob.Escape(matchID))) {
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		dir, file := path.Split(object.Name)
		found := partName.FindStringSubmatch(file)
		if found == nil {
			continue
		}
		name := dir + found[1]
		if readers[name] == nil {
			readers[name] = &partReader{get: func(number int) ([]byte, error) { return b.storage.Get(ctx, partOf(name, number)) }}
			segments = append(segments, io.NopCloser(readers[name]))
		}
		readers[name].parts++
	}
	return segments, nil
}

// partReader reads a segment up to the first part that is missing.
type partReader struct {
	get         func(number int) ([]byte, error)
	next, parts int
	part        bytes.Reader
}

func (r *partReader) Read(into []byte) (int, error) {
	for ; r.part.Len() == 0 && r.next < r.parts; r.next++ {
		data, err := r.get(r.next)
		if errors.Is(err, blob.ErrNotFound) {
			return 0, io.EOF
		} else if err != nil {
			return 0, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		r.part.Reset(data)
	}
	return r.part.Read(into)
}

func (b bucket) survey(ctx context.Context) (matches []storedMatch, _ error) {
	for object, err := range b.storage.List(ctx, bucketDir) {
		if err != nil {
			return nil, err
		}
		if !partName.MatchString(path.Base(object.Name)) {
			continue
		}
		if dir := path.Dir(object.Name); len(matches) == 0 || matches[len(matches)-1].folder != dir {
			matches = append(matches, storedMatch{folder: dir})
		}
		matches[len(matches)-1].count(object.Size, object.Written)
	}
	return matches, nil
}

func (b bucket) remove(ctx context.Context, match storedMatch) error {
	for object, err := range b.storage.List(ctx, match.folder) {
		if err == nil && partName.MatchString(path.Base(object.Name)) {
			err = b.storage.Delete(ctx, object.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
