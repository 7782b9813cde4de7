package shelf

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rally/rally/internal/base/blob"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newShelf(t *testing.T, limits Limits) (*Shelf, string) {
	dir := t.TempDir()
	folder, err := blob.OpenFolder(dir)
	must(t, err)
	return New(folder, etcdtest.Open(t, store.Open, etcdtest.Start(t), "/rally"), limits, new(telemetry.Metrics)), dir
}

func checkpoint(id string, epoch, index uint64, inEtcd bool) *storev1.StoredCheckpoint {
	return &storev1.StoredCheckpoint{
		Format: store.Format, MatchId: id, Position: &storev1.Position{Epoch: epoch, Index: index, InEtcd: inEtcd},
		ExpiresUnixMs: time.Now().Add(48 * time.Hour).UnixMilli(), Checkpoint: make([]byte, 1000),
	}
}

func TestTheNewestIsFoundInEitherPlace(t *testing.T) {
	s, _ := newShelf(t, Limits{Each: 2000, All: 10_000})
	for _, newer := range []*storev1.StoredCheckpoint{checkpoint("m", 1, 9, false), checkpoint("m", 1, 10, true), checkpoint("m", 2, 3, false)} {
		must(t, s.Put(t.Context(), newer))
		// An owner that has been replaced may still write.
		must(t, s.Put(t.Context(), checkpoint("m", 0, 99, false)))
		newest, err := s.Newest(t.Context(), "m")
		if err != nil || Compare(newest, newer.Position) != 0 || newest.InEtcd != newer.Position.InEtcd {
			t.Fatalf("the newest is %v, %v, and not %v", newest, err, newer.Position)
		}
		s.Prune(t.Context(), "m", newest)
		_, err = s.Get(t.Context(), "m", newest)
		must(t, err)
	}
	s.Prune(t.Context(), "m", nil)
	if left, err := s.Newest(t.Context(), "m"); left != nil || err != nil {
		t.Errorf("%v is left, %v", left, err)
	}
}

func TestEveryChangeToACheckpointIsNoticed(t *testing.T) {
	s, dir := newShelf(t, Limits{})
	stored := checkpoint("m", 1, 1, false)
	stored.Checkpoint = []byte("a save")
	file, whole := filepath.Join(dir, nameOf("m", stored.Position)), encode(stored)
	must(t, s.Put(t.Context(), stored))
	changed := [][]byte{append(slices.Clone(whole), '\n'), encode(checkpoint("other", 1, 1, false)), encode(checkpoint("m", 1, 2, false))}
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		changed = append(changed, flipped, whole[:i], make([]byte, i))
	}
	for _, data := range changed {
		must(t, os.WriteFile(file, data, 0o600))
		if _, err := s.Get(t.Context(), "m", stored.Position); !errors.Is(err, ErrDamaged) {
			t.Fatalf("%x gave %v", data, err)
		}
	}
}

func TestEtcdCountsWhatManyWriteAndDeleteAtOnce(t *testing.T) {
	const ids = "abcdefghijklmnopqrstuvwxyz"
	size := len(encode(checkpoint("a", 1, 1, true)))
	s, _ := newShelf(t, Limits{Each: size, All: len(ids) * size})
	for range 2 {
		for _, step := range []func(id string){
			func(id string) { s.Prune(t.Context(), id, nil) },
			func(id string) {
				if err := errors.Join(s.Put(t.Context(), checkpoint(id, 1, 1, true)), s.Put(t.Context(), checkpoint(id, 1, 1, true))); err != nil {
					t.Error(err)
				}
			},
		} {
			var all sync.WaitGroup
			for _, id := range ids {
				all.Go(func() { step(string(id)) })
			}
			all.Wait()
		}
		if err := s.Put(t.Context(), checkpoint("0", 1, 1, true)); !errors.Is(err, store.ErrObjectsFull) {
			t.Errorf("one more gave %v", err)
		}
	}
}

func TestASweepDeletesOnlyWhatNoMatchCanNeed(t *testing.T) {
	s, dir := newShelf(t, Limits{Each: 2000, All: 20_000})
	fates := map[string]store.Found{
		"live": {Live: store.Match{Match: new(storev1.Match)}}, "parked": {Parked: store.Parked{Match: new(storev1.Match)}},
		"ended": {Result: new(storev1.Result)}, "unknown": {},
	}
	for id := range fates {
		for index := range uint64(2) {
			must(t, errors.Join(s.Put(t.Context(), checkpoint(id, 1, index, false)), s.Put(t.Context(), checkpoint(id, 1, index, true))))
		}
	}
	for _, name := range []string{"ended/notes.txt", "live/000001-5.checkpoint.123.partial"} {
		must(t, os.WriteFile(filepath.Join(dir, root, name), nil, 0o600))
	}
	find := func(_ context.Context, id string) (store.Found, error) { return fates[id], nil }
	if deleted, err := s.Sweep(t.Context(), func(context.Context, string) (store.Found, error) { return store.Found{}, os.ErrClosed }, time.Now()); deleted != 0 || err == nil {
		t.Errorf("without etcd, it deleted %d and gave %v", deleted, err)
	}
	for _, round := range []struct {
		after   time.Duration
		deleted int
		left    []string
	}{{0, 10, []string{"live", "parked", "unknown"}}, {2 * time.Hour, 1, []string{"live", "parked", "unknown"}}, {49 * time.Hour, 2, []string{"live", "parked"}}} {
		if deleted, err := s.Sweep(t.Context(), find, time.Now().Add(round.after)); deleted != round.deleted || err != nil {
			t.Errorf("after %v it deleted %d, %v", round.after, deleted, err)
		}
		for id := range fates {
			if newest, _ := s.Newest(t.Context(), id); (newest.GetIndex() == 1) != slices.Contains(round.left, id) {
				t.Errorf("after %v, %s has %v", round.after, id, newest)
			}
		}
	}
	_, err := os.Stat(filepath.Join(dir, root, "ended/notes.txt"))
	must(t, err)
}
