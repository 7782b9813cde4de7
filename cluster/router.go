package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/transport"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// routeWait is how long a handshake waits for a match that is on the move, so that its client
	// is answered the moment there is an owner.
	routeWait = time.Second
	// freshWait is how long a handshake waits for etcd when the directory has an answer of its own.
	freshWait = 100 * time.Millisecond
	// maxEndpoints bounds the nodes that a token names.
	maxEndpoints = 4
)

// Route tells a gateway where a match is.
func (c *Cluster) Route(ctx context.Context, id string) (route transport.Route) {
	ctx, cancel := context.WithTimeout(ctx, routeWait)
	defer cancel()
	c.locked(func() { route.Place = c.placeHere(id) })
	var fresh store.Match
	if route.Place == transport.Elsewhere {
		fresh = c.freshRecord(ctx, id)
	}
	c.until(ctx, func() bool {
		if route.Place = c.placeHere(id); route.Place != transport.Elsewhere {
			return route.Place == transport.Here
		}
		record := c.directory.Match(id)
		if fresh.Revision > record.Revision {
			record = fresh
		}
		switch owner := c.addresses[record.GetOwner()]; {
		case record.Match == nil && record.Revision != 0:
			route.Place = transport.Ended
		case owner == nil || owner.GetId() == c.id || c.replica.Doubts(owner.GetId()):
			route.Place = transport.Unknown
			return record.Match == nil
		default:
			route.RelayAddr, route.Public = owner.GetRelayAddress(), token.Endpoint{UDP: owner.GetPublicUdp(), WS: owner.GetPublicWs()}
		}
		return true
	})
	return route
}

// freshRecord asks etcd, since a client that was redirected can arrive ahead of the watch and must
// not be sent back. The revision is 0 if etcd did not answer.
func (c *Cluster) freshRecord(ctx context.Context, id string) store.Match {
	if c.directory.Match(id).Match != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, freshWait)
		defer cancel()
	}
	record, _, _ := c.lookUp(ctx, id)
	return record
}

// placeHere gives Unknown for a match that is this node's but takes no clients just now.
func (c *Cluster) placeHere(id string) transport.Place {
	if h := c.matches[id]; h != nil {
		// After a crash, clients wait for the new standby: one of them may hold a command that
		// kills this node too.
		if h.running && !h.paused && !h.frozen && h.owner.Settled() {
			return transport.Here
		}
		return transport.Unknown
	}
	if h := c.parting[id]; h != nil && h.ended {
		return transport.Here
	}
	return transport.Elsewhere
}

// routeTo gives a node's public addresses, or nil if they are unknown. The caller holds mu.
func (c *Cluster) routeTo(node uint64) *wirev1.Route {
	member := c.addresses[node]
	if member == nil {
		return nil
	}
	return &wirev1.Route{Node: member.GetName(), Udp: member.GetPublicUdp(), Ws: member.GetPublicWs()}
}

// indexRelays maps each name's tag to its newest run. The caller holds mu.
func (c *Cluster) indexRelays() {
	relays := map[transport.NodeTag]string{}
	for _, member := range slices.SortedFunc(maps.Values(c.addresses), func(a, b *storev1.Member) int {
		return cmp.Compare(a.GetStartedUnixMs(), b.GetStartedUnixMs())
	}) {
		relays[transport.TagOf(member.GetName())] = member.GetRelayAddress()
	}
	c.relays.Store(&relays)
}

// RelayAddr gives the relay socket of the member with a tag.
func (c *Cluster) RelayAddr(tag transport.NodeTag) (string, bool) {
	address, ok := (*c.relays.Load())[tag]
	return address, ok
}

// Endpoints lists the nodes whose public addresses belong in a match's tokens: the owner, the
// standby, and a few others, any of which can direct a client if those two have gone.
func (c *Cluster) Endpoints(match *storev1.Match) []*storev1.Member {
	var chosen []*storev1.Member
	for _, member := range append([]*storev1.Member{c.directory.Member(match.GetOwner()), c.directory.Member(match.GetStandby())}, c.Members()...) {
		repeats := slices.ContainsFunc(chosen, func(other *storev1.Member) bool {
			return other.GetPublicUdp() == member.GetPublicUdp() && other.GetPublicWs() == member.GetPublicWs()
		})
		if member != nil && !repeats && len(chosen) < maxEndpoints {
			chosen = append(chosen, member)
		}
	}
	return chosen
}
