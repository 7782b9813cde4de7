package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	renewalsPerLease = 5
	// storeTimeout is how long etcd may take before it counts as down.
	storeTimeout = 2 * time.Second
	storeRetry   = 100 * time.Millisecond
	// loadTimeout keeps one slow node from holding up the list of all.
	loadTimeout = time.Second
)

var (
	errJoining     = errors.New("waiting for etcd")
	dropUnreadable = telemetry.NewDropReason("record_unreadable")
)

// Ready returns nil once the node has joined, and otherwise what it is waiting for. A later outage
// of etcd does not change that, since running matches do not need it.
func (c *Cluster) Ready() error {
	waiting := c.notReady.Load()
	if waiting == nil {
		return nil
	}
	if !c.storeUp.Load() || !c.directory.Loaded() || c.directory.Member(c.id) == nil {
		return *waiting
	}
	c.notReady.Store(nil)
	return nil
}

func (c *Cluster) keepLease() {
	registration := c.store.Register(c.settings.Lease)
	for warned := false; c.ctx.Err() == nil; {
		var self *storev1.Member
		c.locked(func() { self = c.self })
		ctx, cancel := context.WithTimeout(c.ctx, storeTimeout)
		err := registration.Renew(ctx, self)
		cancel()
		if c.ctx.Err() != nil {
			break
		}
		c.setStoreUp(err == nil)
		pause := c.settings.Lease / renewalsPerLease
		if err != nil {
			if !warned {
				c.log.Warn("cannot reach etcd; running matches go on", "endpoints", c.store.Client().Endpoints(), "error", err)
			}
			if waiting := c.notReady.Load(); waiting != nil {
				cause := fmt.Errorf("%w: %w", errJoining, err)
				c.notReady.CompareAndSwap(waiting, &cause)
			}
			c.store.Redial()
			pause = storeRetry
		} else if warned {
			c.log.Info("reached etcd")
		}
		warned = err != nil
		select {
		case <-c.ctx.Done():
		case <-c.announce:
		case <-time.After(pause):
		}
	}
	if c.storeUp.Load() {
		ctx, cancel := context.WithTimeout(context.Background(), storeTimeout/2)
		defer cancel()
		if err := registration.Release(ctx); err != nil {
			c.log.Warn("the node stays listed until its lease runs out", "error", err)
		}
	}
}

func (c *Cluster) setStoreUp(up bool) {
	c.locked(func() { c.replica.SetStoreUp(up) })
	c.storeUp.Store(up)
	c.metrics.EtcdUp.Set(0)
	if up {
		c.metrics.EtcdUp.Set(1)
	}
}

// amend changes what the node says of itself. The caller holds mu.
func (c *Cluster) amend(change func(*storev1.Member)) {
	c.self = proto.CloneOf(c.self)
	change(c.self)
	select {
	case c.announce <- struct{}{}:
	default:
	}
}

func (c *Cluster) keepDirectory() {
	for {
		err := c.directory.Follow(c.ctx)
		if !wait.Sleep(c.ctx, storeRetry) {
			return
		}
		c.log.Debug("listing the cluster again", "cause", err)
	}
}

// observer passes the directory's news to the replica.
type observer struct{ *Cluster }

func (o observer) MembersChanged(members []*storev1.Member) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, member := range members {
		o.addresses[member.GetId()] = member
		o.network.Connect(member.GetId(), member.GetPeerAddress())
	}
	o.indexRelays()
	o.metrics.Members.Set(len(members))
	o.replica.SetMembers(members)
}

func (o observer) MatchChanged(id string, match store.Match) {
	o.locked(func() { o.replica.Observe(id, match) })
}

func (o observer) Unreadable(key string, err error) {
	o.metrics.Drops.Inc(dropUnreadable)
	o.log.Warn("skipped a record in etcd", "key", key, "error", err)
}

// Members lists the nodes by name. It leaves out the former run of a node that has restarted.
func (c *Cluster) Members() []*storev1.Member {
	all := c.directory.Members()
	c.mu.Lock()
	defer c.mu.Unlock()
	current := make([]*storev1.Member, 0, len(all))
	for i, member := range all {
		replaced := slices.ContainsFunc(all[i+1:], func(later *storev1.Member) bool {
			return later.GetName() == member.GetName() && (later.GetPeerAddress() == member.GetPeerAddress() || c.replica.Suspects(member.GetId()))
		})
		if !replaced || member.GetId() == c.id {
			current = append(current, member)
		}
	}
	return current
}

// Nodes lists the nodes by name, with their load. With etcd down it gives those last known.
func (c *Cluster) Nodes(ctx context.Context) ([]Node, error) {
	if err := c.Ready(); err != nil {
		return nil, unavailable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	members := c.Members()
	nodes := make([]Node, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			reply, _ := c.call(ctx, member.GetId(), &peerv1.Call{Kind: &peerv1.Call_ReportLoad{ReportLoad: &peerv1.ReportLoad{}}})
			usage := c.directory.Usage(member.GetId())
			nodes[i] = Node{Member: member, Matches: usage.Matches, Standbys: usage.Standbys, Load: reply.GetLoad()}
		})
	}
	asking.Wait()
	return nodes, nil
}

// Matches lists the live matches that this node has heard of, in no order. They must not be changed.
func (c *Cluster) Matches() []*storev1.Match {
	records := c.directory.Matches()
	matches := make([]*storev1.Match, len(records))
	for i, record := range records {
		matches[i] = record.Match
	}
	return matches
}

// Sync waits until this node has heard of all that etcd held when it was called.
func (c *Cluster) Sync(ctx context.Context) error {
	if !c.storeUp.Load() {
		return errStoreDown
	}
	ctx, cancel := context.WithTimeout(ctx, c.settings.CallTimeout)
	defer cancel()
	if err := c.directory.Sync(ctx); err != nil {
		return unavailable(err)
	}
	return nil
}
