package shelf

import (
	"context"
	"path"
	"time"

	"github.com/rally/rally/internal/base/blob"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// partialAge is longer than any write takes.
const partialAge = time.Hour

// Finder tells what has become of a match. It may take its time, to pace a sweep.
type Finder func(ctx context.Context, id string) (store.Found, error)

// Sweep deletes the checkpoints that nodes have left behind: those of ended matches, and those that a
// newer one has replaced. The last one of a match that etcd knows nothing of is kept until it expires,
// since etcd may be the one at fault. Files that no node wrote are left alone.
func (s *Shelf) Sweep(ctx context.Context, find Finder, now time.Time) (deleted int, err error) {
	for _, place := range s.places() {
		var objects []blob.Object
		flush := func() error {
			count, err := s.sweepMatch(ctx, place, objects, find, now)
			objects, deleted = objects[:0], deleted+count
			return err
		}
		for object, err := range place.List(ctx, root) {
			if err == nil && len(objects) > 0 && path.Dir(object.Name) != path.Dir(objects[0].Name) {
				err = flush()
			}
			if err != nil {
				return deleted, err
			}
			objects = append(objects, object)
		}
		if err := flush(); err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

func (s *Shelf) sweepMatch(ctx context.Context, place blob.Store, objects []blob.Object, find Finder, now time.Time) (deleted int, _ error) {
	if len(objects) == 0 || path.Dir(path.Dir(objects[0].Name)) != root {
		return 0, nil
	}
	var newest *storev1.Position
	for _, object := range objects {
		if position := positionOf(object.Name); position != nil && (newest == nil || Compare(position, newest) > 0) {
			newest, position.InEtcd = position, place == s.etcd
		}
	}
	id := path.Base(path.Dir(objects[0].Name))
	found, err := find(ctx, id)
	if err != nil {
		return 0, err
	}
	over := found.Result != nil
	if !over && found.Record() == nil && newest != nil {
		stored, err := s.Get(ctx, id, newest)
		over = err == nil && now.UnixMilli() >= stored.GetExpiresUnixMs()
	}
	for _, object := range objects {
		position := positionOf(object.Name)
		if position != nil && (over || Compare(position, newest) < 0) || partialName.MatchString(object.Name) && now.Sub(object.Written) > partialAge {
			if err := place.Delete(ctx, object.Name); err != nil {
				return deleted, s.count("delete", err)
			}
			deleted++
		}
	}
	return deleted, nil
}
