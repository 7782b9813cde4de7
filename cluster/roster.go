package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/store"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// loadTimeout keeps one slow node from holding up the list of all.
	loadTimeout = time.Second
	// maxEndpoints bounds the nodes that a token names.
	maxEndpoints = 4
)

// roster tells which nodes and matches the cluster has.
type roster struct {
	membership  *membership
	directory   *store.Directory
	replication *replication
	caller      *caller
	callTimeout time.Duration

	joined atomic.Bool
}

// Node describes a member.
type Node struct {
	Member            *storev1.Member
	Matches, Standbys int
	// Answered tells whether the node gave the figures that follow.
	Answered            bool
	Players             int
	CPU, TickLatenessMs float32
	// ClockSkew is how far its clock is ahead of this node's, less the time that its answer took.
	ClockSkew time.Duration
}

// ID is this node's, as a member.
func (r *roster) ID() uint64 { return r.membership.id }

// Traceparent is that of a live match, or empty.
func (r *roster) Traceparent(matchID string) string {
	return r.directory.Match(matchID).GetTraceparent()
}

// Ready returns nil once the node has joined, and otherwise what it is waiting for. A later outage
// of etcd does not change that, since running matches do not need it.
func (r *roster) Ready() error {
	if r.joined.Load() {
		return nil
	}
	if !r.membership.storeUp.Load() || !r.directory.Loaded() || r.directory.Member(r.membership.id) == nil {
		return *r.membership.storeErr.Load()
	}
	r.joined.Store(true)
	return nil
}

// Members lists the nodes by name. It leaves out the former run of a node that has restarted.
func (r *roster) Members() []*storev1.Member {
	all := r.directory.Members()
	current := make([]*storev1.Member, 0, len(all))
	for i, member := range all {
		replaced := slices.ContainsFunc(all[i+1:], func(later *storev1.Member) bool {
			return later.GetName() == member.GetName() && (later.GetPeerAddress() == member.GetPeerAddress() || r.replication.suspects(member.GetId()))
		})
		if !replaced || member.GetId() == r.membership.id {
			current = append(current, member)
		}
	}
	return current
}

// AllSupport reports whether every node has a feature.
func (r *roster) AllSupport(feature storev1.Feature) bool {
	return !slices.ContainsFunc(r.directory.Members(), func(member *storev1.Member) bool { return !replica.Supports(member, feature) })
}

// Nodes lists the nodes by name, with their load. With etcd down it gives those last known.
func (r *roster) Nodes(ctx context.Context) ([]Node, error) {
	if err := r.Ready(); err != nil {
		return nil, unavailable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	members := r.Members()
	nodes := make([]Node, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			reply, _ := r.caller.call(ctx, member.GetId(), &peerv1.Call{Kind: &peerv1.Call_ReportLoad{ReportLoad: &peerv1.ReportLoad{}}})
			usage, load := r.directory.Usage(member.GetId()), reply.GetLoad()
			nodes[i] = Node{
				Member: member, Matches: usage.Matches, Standbys: usage.Standbys,
				Answered: load != nil, Players: int(load.GetPlayers()), CPU: load.GetCpu(), TickLatenessMs: load.GetTickLatenessMs(),
			}
			if now := load.GetNowUnixMs(); now != 0 {
				nodes[i].ClockSkew = time.Until(time.UnixMilli(now))
			}
		})
	}
	asking.Wait()
	return nodes, nil
}

// DrainNode asks the node with a name to drain and exit. It does not wait for that.
func (r *roster) DrainNode(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, r.callTimeout)
	defer cancel()
	for _, member := range slices.Backward(r.Members()) {
		if member.GetName() == name {
			_, err := r.caller.call(ctx, member.GetId(), &peerv1.Call{Kind: &peerv1.Call_Drain{Drain: &peerv1.Drain{}}})
			return err
		}
	}
	return fmt.Errorf("node %q: %w", name, ErrNotFound)
}

// Endpoints lists the nodes whose public addresses belong in a match's tokens: the owner, the
// standby, and a few others, any of which can direct a client if those two have gone.
func (r *roster) Endpoints(match *storev1.Match) []*storev1.Member {
	var chosen []*storev1.Member
	for _, member := range append([]*storev1.Member{r.directory.Member(match.GetOwner()), r.directory.Member(match.GetStandby())}, r.Members()...) {
		repeats := slices.ContainsFunc(chosen, func(other *storev1.Member) bool { return EndpointOf(other) == EndpointOf(member) })
		if member != nil && !repeats && len(chosen) < maxEndpoints {
			chosen = append(chosen, member)
		}
	}
	return chosen
}

// Matches lists the live matches that this node has heard of, in no order. They must not be changed.
func (r *roster) Matches() []*storev1.Match {
	records := r.directory.Matches()
	matches := make([]*storev1.Match, len(records))
	for i, record := range records {
		matches[i] = record.Match
	}
	return matches
}

// Snapshot gives the live and the parked matches of one moment, after Sync.
func (r *roster) Snapshot() (live []*storev1.Match, parked store.ParkedView) {
	return r.directory.Snapshot()
}

// Sync waits until this node has heard of all that etcd held when it was called.
func (r *roster) Sync(ctx context.Context) error {
	if !r.membership.storeUp.Load() {
		return errStoreDown
	}
	ctx, cancel := context.WithTimeout(ctx, r.callTimeout)
	defer cancel()
	if err := r.directory.Sync(ctx); err != nil {
		return unavailable(err)
	}
	return nil
}
