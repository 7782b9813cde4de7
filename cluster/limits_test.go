package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rally/rally/cluster/internal/replica"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func TestTicksCommitWhileTheNodesLocksAreHeld(t *testing.T) {
	r := newRig(t)
	c := r.add(new(storev1.Member), 1)
	must(c.CreateMatch(t.Context(), "match", probeMatch()))
	table := c.router.matches
	h := table.get("match")
	c.roster.replication.do(func(*replica.Node) {
		for _, mu := range []*sync.Mutex{&table.mu, &table.changes.mu, &c.tasks.mu, &c.addresses.mu, &c.roster.membership.mu} {
			mu.Lock()
			defer mu.Unlock()
		}
		// More than a second's worth, so that a checkpoint is among them.
		goal := h.committed.Load() + 15
		r.eventually("ticks to commit", func() bool { return h.committed.Load() >= goal })
	})
}

func TestPeersCallsInProgressAreBounded(t *testing.T) {
	r := newRig(t)
	asking, serving := r.add(new(storev1.Member), 1), r.add(new(storev1.Member), 1)
	release := make(chan struct{})
	serving.network.Handler.(*inbox).serve = func(context.Context, *peerv1.Call) *peerv1.Reply {
		<-release
		return new(peerv1.Reply)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	answers := make(chan error)
	for range 4097 {
		go func() {
			_, err := asking.roster.caller.call(ctx, serving.self, new(peerv1.Call))
			answers <- err
		}()
	}
	if err := <-answers; !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "too many calls") {
		t.Errorf("the call over the limit gave %v", err)
	}
	close(release)
	for range 4096 {
		if err := <-answers; err != nil {
			t.Fatalf("a call within the limit gave %v", err)
		}
	}
}

func TestTokensNameAtMostFourNodes(t *testing.T) {
	r := newRig(t)
	for range 5 {
		r.add(new(storev1.Member), 1)
	}
	c := r.nodes[4]
	match := must(c.CreateMatch(t.Context(), "match", probeMatch()))
	if nodes := c.Endpoints(match); len(nodes) != 4 || nodes[0].GetId() != match.GetOwner() {
		t.Errorf("the endpoints are %v", nodes)
	}
}

func TestSwapsGoInBatchesOf64OrHalfAMegabyte(t *testing.T) {
	for params, want := range map[int]int{0: 64, 64 << 10: 8} {
		queue := &newWriter(nil, nil, nil, nil, newTasks(), instruments{}).swaps
		for i := range 100 {
			queue.push(replica.Write{ID: fmt.Sprint(i), Revision: 1, Next: &storev1.Match{Params: make([]byte, params)}})
		}
		if got := len(queue.take()); got != want {
			t.Errorf("with params of %d bytes a batch has %d swaps, want %d", params, got, want)
		}
	}
}
