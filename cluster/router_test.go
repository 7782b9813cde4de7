package cluster

import (
	"testing"

	"github.com/rally/rally/cluster/internal/replica"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func TestClientsAreAskedForNoStandbyLinkToAReleasedOrDrainingNode(t *testing.T) {
	addresses := newAddressBook()
	addresses.learn([]*storev1.Member{
		{Id: 1, Features: replica.Features()},
		{Id: 2},
		{Id: 3, Features: replica.Features(), Draining: true},
	})
	for node, want := range map[uint64]uint64{1: 1, 2: 0, 3: 0} {
		if route := addresses.routeTo(node); route == nil || route.StandbyId != want {
			t.Errorf("the route to node %d is %v", node, route)
		}
	}
}
