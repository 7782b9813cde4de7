package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	renewalsPerLease = 5
	// storeTimeout is how long etcd may take before it counts as down.
	storeTimeout = 2 * time.Second
	storeRetry   = 100 * time.Millisecond
	// spaceCheckEvery is rarer than a renewal, since each check costs etcd a write to its log.
	spaceCheckEvery = 2 * time.Second
)

var errJoining = errors.New("waiting for etcd")

// membership keeps this node's own record in etcd, and so knows whether etcd answers.
type membership struct {
	id          uint64
	store       *store.Store
	replication *replication
	instruments

	storeUp, storeFull atomic.Bool
	// storeErr is why etcd last failed to answer.
	storeErr atomic.Pointer[error]
	// amended cuts short the wait for the next renewal.
	amended chan struct{}
	// drainRequested is closed when the API asks this node to drain and exit.
	drainRequested chan struct{}
	requestOnce    sync.Once

	mu sync.Mutex
	// record is replaced, never changed.
	record *storev1.Member
}

// describe completes a node's record, for a new run.
func describe(given *storev1.Member, games []game.Definition, devBuild uint32) *storev1.Member {
	self := proto.CloneOf(given)
	self.Format, self.Id, self.StartedUnixMs, self.Games = store.Format, rand.Uint64N(math.MaxUint64)+1, time.Now().UnixMilli(), nil
	self.Features = replica.Features()
	self.RelayAddress = cmp.Or(self.GetRelayAddress(), self.GetPeerAddress())
	for _, game := range games {
		if devBuild > 0 {
			// To the cluster each build is a version, which takes the matches of all before it.
			game.Version, game.OldestSave = int(devBuild), 1
		}
		self.Games = append(self.Games, &storev1.HostedGame{
			Name: game.Name, Version: uint32(game.Version), OldestSave: uint32(game.OldestSave),
			MinSeats: uint32(game.MinSeats), MaxSeats: uint32(game.MaxSeats), TickRate: uint32(game.TickRate), Parks: game.ParkFor > 0,
		})
	}
	return self
}

func newMembership(self *storev1.Member, records *store.Store, replication *replication, report instruments) *membership {
	m := &membership{
		id: self.GetId(), record: self, store: records, replication: replication, instruments: report,
		amended: make(chan struct{}, 1), drainRequested: make(chan struct{}),
	}
	m.storeErr.Store(&errJoining)
	return m
}

// self is what the node says of itself, which etcd may not have yet.
func (m *membership) self() *storev1.Member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.record
}

// amend changes what the node says of itself, and returns what it said before.
func (m *membership) amend(change func(*storev1.Member)) (former *storev1.Member) {
	m.mu.Lock()
	defer m.mu.Unlock()
	former, m.record = m.record, proto.CloneOf(m.record)
	change(m.record)
	poke(m.amended)
	return former
}

// beginDrain closes the node to new duties, and starts to hand over those that it has.
func (m *membership) beginDrain(matches int, timeLeft time.Duration) {
	if m.amend(func(self *storev1.Member) { self.Draining = true }).GetDraining() {
		return
	}
	m.log.Info("draining", "matches", matches)
	m.metrics.Draining.Set(1)
	// Most of the time is kept for the matches that turn out to be slow to move.
	m.replication.do(func(n *replica.Node) { n.Drain(timeLeft / 4) })
}

func (m *membership) requestDrain() { m.requestOnce.Do(func() { close(m.drainRequested) }) }

func (m *membership) warnOfStore(err error) {
	switch {
	case errors.Is(err, store.ErrRestored), store.NoSpace(err): // Each has a warning of its own.
	case store.Denied(err):
		m.log.Warn("etcd refuses this node's user or password; running matches go on", "error", err)
	default:
		m.log.Warn("cannot reach etcd; running matches go on", "endpoints", m.store.Client().Endpoints(), "error", err)
	}
}

// keepLease gives the lease up when ctx ends.
func (m *membership) keepLease(ctx context.Context, lease time.Duration) {
	registration := m.store.Register(lease)
	for warned := false; ctx.Err() == nil; {
		renewal, cancel := context.WithTimeout(ctx, storeTimeout)
		err := registration.Renew(renewal, m.self())
		cancel()
		if ctx.Err() != nil {
			break
		}
		m.setStoreUp(err == nil)
		pause := lease / renewalsPerLease
		if err != nil {
			if !warned {
				m.warnOfStore(err)
			}
			m.storeErr.Store(new(fmt.Errorf("%w: %w", errJoining, err)))
			pause = storeRetry
		} else if warned {
			m.log.Info("reached etcd")
		}
		warned = err != nil
		select {
		case <-ctx.Done():
		case <-m.amended:
		case <-time.After(pause):
		}
	}
	m.release(registration)
}

func (m *membership) release(registration *store.Registration) {
	if !m.storeUp.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout/2)
	defer cancel()
	if err := registration.Release(ctx); err != nil {
		m.log.Warn("the node stays listed until its lease runs out", "error", err)
	}
}

func (m *membership) setStoreUp(up bool) {
	// A change that etcd would not take at once could leave a healthy match frozen.
	writable := up && !m.storeFull.Load() && m.store.Client().IsSettled()
	m.replication.do(func(n *replica.Node) { n.SetStoreUp(writable) })
	m.storeUp.Store(up)
	if up {
		m.metrics.EtcdUp.Set(1)
	} else {
		m.metrics.EtcdUp.Set(0)
	}
}

// checkSpace finds out whether etcd is full. It goes on renewing leases then, so nothing else would tell.
func (m *membership) checkSpace(ctx context.Context) {
	full, err := m.store.Full(ctx)
	if err != nil || m.storeFull.Swap(full) == full {
		return
	}
	poke(m.amended)
	if full {
		m.metrics.EtcdFull.Set(1)
		m.log.Error("etcd is full: running matches go on, but none can start, fail over or store its result",
			"remedy", "compact and defragment etcd, then run etcdctl alarm disarm")
	} else {
		m.metrics.EtcdFull.Set(0)
		m.log.Info("etcd has space again")
	}
}
