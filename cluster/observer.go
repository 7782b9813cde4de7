package cluster

import (
	"github.com/rally/rally/cluster/internal/peer"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

var dropUnreadable = telemetry.NewDropReason("record_unreadable")

// observer passes on the directory's news.
type observer struct {
	addresses   *addressBook
	network     *peer.Network
	replication *replication
	instruments
}

func (o *observer) MembersChanged(members []*storev1.Member) {
	o.metrics.Members.Set(len(members))
	// Under the replica's lock, so that it cannot forget a peer between these steps.
	o.replication.do(func(n *replica.Node) {
		o.addresses.learn(members)
		for _, member := range members {
			o.network.Connect(member.GetId(), member.GetPeerAddress())
		}
		n.SetMembers(members)
	})
	o.replication.changes.notifyAll()
}

func (o *observer) MatchChanged(id string, match store.Match) {
	o.replication.do(func(n *replica.Node) { n.Watched(id, match.Match) })
	o.replication.observe(id, match)
}

func (o *observer) Unreadable(key string, err error) {
	o.metrics.Drops.Inc(dropUnreadable)
	o.log.Warn("skipped a record in etcd", "key", key, "error", err)
}
