// Package shelf keeps the checkpoints from which matches wake, in the cluster's storage or in etcd.
//
// A checkpoint is written once, under a name that says where in the match's history it stands. Only
// what has committed is written, so the newest is always a state that the match has been in.
package shelf

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rally/rally/internal/base/blob"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// maxWrites bounds a node's writes and deletions at once. Reads do not wait for them.
	maxWrites = 32
	// A write may take writeTimeout, and a second more for each slowestRate bytes.
	writeTimeout = 5 * time.Second
	slowestRate  = 2 << 20
)

// Why a checkpoint cannot be read. Any other error may pass.
var (
	ErrMissing = errors.New("is missing")
	ErrDamaged = errors.New("is damaged")
)

// Limits bound the checkpoints in etcd, in bytes: each, and all together.
type Limits struct{ Each, All int }

// Shelf is safe for concurrent use.
type Shelf struct {
	// storage is nil in a cluster that has only etcd.
	storage, etcd blob.Store
	limits        Limits
	metrics       *telemetry.Metrics
	// writing has an element for each write to storage that is under way.
	writing chan struct{}
}

// New takes a nil storage if there is none.
func New(storage blob.Store, records *store.Store, limits Limits, metrics *telemetry.Metrics) *Shelf {
	return &Shelf{storage: storage, etcd: records.Objects(int64(limits.All)), limits: limits, metrics: metrics, writing: make(chan struct{}, maxWrites)}
}

// HasStorage reports whether there is anything but etcd.
func (s *Shelf) HasStorage() bool { return s.storage != nil }

func (s *Shelf) at(position *storev1.Position) blob.Store {
	if position.GetInEtcd() {
		return s.etcd
	}
	return s.storage
}

// places lists etcd first.
func (s *Shelf) places() []blob.Store {
	if s.storage == nil {
		return []blob.Store{s.etcd}
	}
	return []blob.Store{s.etcd, s.storage}
}

// Put stores a checkpoint where its position says.
func (s *Shelf) Put(ctx context.Context, stored *storev1.StoredCheckpoint) error {
	data, position := encode(stored), stored.GetPosition()
	if position.GetInEtcd() && len(data) > s.limits.Each {
		return s.count("write", fmt.Errorf("the checkpoint has %d bytes, over the %d that tuning.cluster.parking.maxEtcdCheckpoint allows in etcd: use --storage", len(data), s.limits.Each))
	}
	err := s.write(ctx, s.at(position), len(data), func(ctx context.Context) error {
		return s.at(position).Put(ctx, nameOf(stored.GetMatchId(), position), data)
	})
	if errors.Is(err, store.ErrObjectsFull) {
		err = fmt.Errorf("%w, the %d bytes of tuning.cluster.parking.maxEtcdBytes: use --storage", err, s.limits.All)
	} else if err != nil {
		err = fmt.Errorf("write to %s: %w", s.at(position), err)
	}
	if ctx.Err() != nil {
		return err
	}
	return s.count("write", err)
}

func (s *Shelf) write(ctx context.Context, place blob.Store, size int, write func(context.Context) error) error {
	if place == s.storage {
		select {
		case s.writing <- struct{}{}:
			defer func() { <-s.writing }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout+TimeToSend(size))
	defer cancel()
	return write(ctx)
}

// TimeToSend is how long some bytes take to reach storage that is slow, but works.
func TimeToSend(bytes int) time.Duration { return time.Duration(bytes/slowestRate) * time.Second }

// Get reads the checkpoint at a position. Outside etcd, that needs storage.
func (s *Shelf) Get(ctx context.Context, id string, position *storev1.Position) (*storev1.StoredCheckpoint, error) {
	name, place := nameOf(id, position), s.at(position)
	data, err := place.Get(ctx, name)
	if errors.Is(err, blob.ErrNotFound) {
		return nil, fmt.Errorf("its checkpoint %s in %s %w", name, place, ErrMissing)
	} else if err != nil {
		return nil, s.count("read", fmt.Errorf("read from %s: %w", place, err))
	}
	stored, err := decode(data)
	if err == nil && nameOf(stored.GetMatchId(), stored.GetPosition()) != name {
		err = fmt.Errorf("%w: it holds another checkpoint", ErrDamaged)
	}
	if err != nil {
		return nil, fmt.Errorf("its checkpoint %s in %s %w", name, place, err)
	}
	stored.Position = position
	return stored, nil
}

// Newest finds a match's last checkpoint. It is nil if there is none.
func (s *Shelf) Newest(ctx context.Context, id string) (newest *storev1.Position, _ error) {
	for _, place := range s.places() {
		for object, err := range place.List(ctx, dirOf(id)) {
			if err != nil {
				return nil, s.count("read", fmt.Errorf("read from %s: %w", place, err))
			}
			if position := positionOf(object.Name); position != nil && (newest == nil || Compare(position, newest) >= 0) {
				newest, position.InEtcd = position, place == s.etcd
			}
		}
	}
	return newest, nil
}

// Prune deletes a match's checkpoints that are older than one, or with nil all of them. What it
// misses is left to Sweep.
func (s *Shelf) Prune(ctx context.Context, id string, before *storev1.Position) {
	for _, place := range s.places() {
		// With storage at hand, etcd is used only while that is down.
		if place == s.storage && before.GetInEtcd() {
			continue
		}
		err := s.write(ctx, place, 0, func(ctx context.Context) error {
			for object, err := range place.List(ctx, dirOf(id)) {
				if position := positionOf(object.Name); err == nil && position != nil && (before == nil || Compare(position, before) < 0) {
					err = place.Delete(ctx, object.Name)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if ctx.Err() == nil {
			_ = s.count("delete", err)
		}
	}
}

func (s *Shelf) count(operation string, err error) error {
	if err != nil {
		s.metrics.StorageErrors.Inc(operation)
	}
	return err
}
