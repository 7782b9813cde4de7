package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// addressBook knows where nodes are. An entry outlives its lease for as long as the node answers,
// since it may only be cut off from etcd.
type addressBook struct {
	// relays maps each name's tag to its newest run. It is read for every relayed packet.
	relays atomic.Pointer[map[transport.NodeTag]string]
	// allSleep tells that every node which might become a standby can run the log of a match that slept.
	allSleep atomic.Bool
	// allPark tells that every node knows a parked match from one that has ended.
	allPark atomic.Bool

	mu      sync.Mutex
	members map[uint64]*storev1.Member
}

func newAddressBook() *addressBook {
	b := &addressBook{members: map[uint64]*storev1.Member{}}
	b.index()
	return b
}

func (b *addressBook) learn(members []*storev1.Member) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, member := range members {
		b.members[member.GetId()] = member
	}
	b.index()
}

func (b *addressBook) forget(node uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.members, node)
	b.index()
}

func (b *addressBook) index() {
	allSleep, allPark := true, true
	for _, member := range b.members {
		allSleep = allSleep && replica.Supports(member, storev1.Feature_FEATURE_SLEEP)
		allPark = allPark && replica.Supports(member, storev1.Feature_FEATURE_PARKING)
	}
	b.allSleep.Store(allSleep)
	b.allPark.Store(allPark)
	relays := map[transport.NodeTag]string{}
	for _, member := range slices.SortedFunc(maps.Values(b.members), func(a, b *storev1.Member) int {
		return cmp.Compare(a.GetStartedUnixMs(), b.GetStartedUnixMs())
	}) {
		relays[transport.TagOf(member.GetName())] = member.GetRelayAddress()
	}
	b.relays.Store(&relays)
}

// member is nil for a node that is unknown.
func (b *addressBook) member(node uint64) *storev1.Member {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.members[node]
}

// EndpointOf gives a node's public addresses.
func EndpointOf(member *storev1.Member) token.Endpoint {
	return token.EndpointOf(&wirev1.Endpoint{Udp: member.GetPublicUdp(), Ws: member.GetPublicWs(), Addresses: member.GetPublicAddresses()})
}

// routeTo gives a node's public addresses, or nil if they are unknown.
func (b *addressBook) routeTo(node uint64) *wirev1.Route {
	member := b.member(node)
	if member == nil {
		return nil
	}
	route := &wirev1.Route{Node: member.GetName(), Udp: member.GetPublicUdp(), Ws: member.GetPublicWs(), Addresses: member.GetPublicAddresses()}
	if replica.Supports(member, storev1.Feature_FEATURE_STANDBY_LINKS) && !member.GetDraining() {
		route.StandbyId = node
	}
	return route
}
