package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rally/rally/internal/token"
	"github.com/rally/rally/internal/transport"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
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
	if route.Place == transport.Here {
		return route
	}
	// A client that was redirected can arrive ahead of the watch, and must not be sent back.
	readCtx, known := ctx, c.directory.Match(id)
	if known.Match != nil {
		readCtx, cancel = context.WithTimeout(ctx, freshWait)
		defer cancel()
	}
	fresh, result, err := c.lookUp(readCtx, id)
	if result != nil || errors.Is(err, ErrNotFound) {
		c.locked(func() { route.Place = c.placeHere(id) })
		if route.Place != transport.Here {
			route.Place = transport.Ended
		}
		return route
	}
	c.until(ctx, func() bool {
		if route.Place = c.placeHere(id); route.Place != transport.Elsewhere {
			return route.Place == transport.Here
		}
		record := c.directory.Match(id)
		if fresh.Revision > record.Revision {
			record = fresh
		}
		route.Place = transport.Unknown
		owner := c.directory.Member(record.GetOwner())
		if owner == nil || owner.GetId() == c.id || c.replica.Doubts(owner.GetId()) {
			return record.Match == nil
		}
		route = transport.Route{
			Place: transport.Elsewhere, RelayAddr: owner.GetRelayAddress(),
			Public: token.Endpoint{UDP: owner.GetPublicUdp(), WS: owner.GetPublicWs()},
		}
		return true
	})
	return route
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
