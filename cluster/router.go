package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/transport"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// routeWait is how long a handshake waits for a match that is on the move, so that its client
	// is answered the moment there is an owner.
	routeWait = time.Second
	// freshWait is how long a handshake waits for etcd when the directory has an answer of its own.
	freshWait = 100 * time.Millisecond
)

// router is the gateway's transport.Router.
type router struct {
	self        uint64
	matches     *matchTable
	directory   *store.Directory
	records     *recordReader
	waker       *waker
	addresses   *addressBook
	replication *replication
}

// Route tells a gateway where a match is, and wakes it if it is parked.
func (r *router) Route(ctx context.Context, id string) (route transport.Route) {
	ctx, cancel := context.WithTimeout(ctx, routeWait)
	defer cancel()
	var found store.Found
	if r.placeHere(id) == transport.Elsewhere && !r.takingOver(id) {
		found = r.freshRecord(ctx, id)
	}
	if found.Parked.Match != nil {
		var err error
		if found, err = r.waker.wake(ctx, found.Parked, forClaim); errors.Is(err, ErrDamaged) || errors.Is(err, ErrUnloadable) {
			return transport.Route{Place: transport.Stuck}
		}
	}
	fresh, result := found.Live, found.Result
	r.matches.changes.until(ctx, id, func() bool {
		route.Place = r.placeHere(id)
		if route.Place != transport.Elsewhere {
			return route.Place == transport.Here
		}
		record := r.directory.Match(id)
		if fresh.Revision > record.Revision {
			record = fresh
		}
		switch owner := r.addresses.member(record.GetOwner()); {
		case record.Match == nil && record.Revision != 0:
			route.Place = transport.Ended
			if result != nil {
				route.EndReason = reasonName(result.GetReason())
			}
		case owner == nil || owner.GetId() == r.self || r.replication.doubts(owner.GetId()):
			route.Place = transport.Unknown
			return record.Match == nil
		default:
			route = elsewhere(owner)
		}
		return true
	})
	return route
}

func elsewhere(node *storev1.Member) transport.Route {
	return transport.Route{Place: transport.Elsewhere, RelayAddr: node.GetRelayAddress(), Public: EndpointOf(node)}
}

// RouteStandby tells a gateway where a standby link goes. It takes the client's word for which node
// stands by, since the owner learns that before the directory does.
func (r *router) RouteStandby(id string, standby uint64) transport.Route {
	member := r.addresses.member(standby)
	switch {
	case !r.Live(id):
	case standby == r.self:
		return transport.Route{Place: transport.Here}
	case member != nil && r.matches.get(id) == nil:
		// A link that the owner relayed would die with it.
		return elsewhere(member)
	}
	return transport.Route{}
}

// Live reports whether a match had a record when this node last heard from etcd.
func (r *router) Live(id string) bool { return r.directory.Match(id).Match != nil }

// takingOver reports whether a match seems about to fail over to this node. Its clients all come at
// once then, and reads for each would only hold up the swap, whose outcome says all that they could.
func (r *router) takingOver(id string) bool {
	record := r.directory.Match(id)
	return record.GetStandby() == r.self && r.replication.doubts(record.GetOwner())
}

// freshRecord asks etcd, since a client that was redirected can arrive ahead of the watch and must
// not be sent back. The revision is 0 if etcd did not answer.
func (r *router) freshRecord(ctx context.Context, id string) store.Found {
	if r.directory.Match(id).Match != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, freshWait)
		defer cancel()
	}
	found, _ := r.records.lookUp(ctx, id)
	return found
}

// placeHere gives Unknown for a match that is this node's but takes no clients just now.
func (r *router) placeHere(id string) transport.Place {
	owned, parting := r.matches.find(id)
	switch {
	case owned != nil && owned.get().takesClients(), owned == nil && parting != nil && parting.get().endedHere():
		return transport.Here
	case owned != nil:
		return transport.Unknown
	}
	return transport.Elsewhere
}

// RelayAddr gives the relay socket of the member with a tag.
func (r *router) RelayAddr(tag transport.NodeTag) (string, bool) {
	address, ok := (*r.addresses.relays.Load())[tag]
	return address, ok
}
