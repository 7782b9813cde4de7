package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/rally/rally/cluster/internal/replica"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// maxQuotas bounds those that a node counts, and the refusals that it remembers. The least recently used go first.
	maxQuotas = 100_000
	// quotaTimeout is how long the node that counts a quota may take, before this one counts for itself.
	quotaTimeout = 250 * time.Millisecond
)

// Quota allows something so many times a minute in the whole cluster, of which all may come at once.
type Quota struct {
	Name      string
	PerMinute int
}

// quotas has one node count each quota, so that it holds however calls are spread over the nodes.
type quotas struct {
	members func() []*storev1.Member
	caller  *caller
	counts  *quotaCounts
}

// Spend takes one from a quota. It returns 0, or else how long it is until one is left.
func (q *quotas) Spend(ctx context.Context, quota Quota) (retryAfter time.Duration) {
	spend := quota.message()
	// A flood of calls is refused here, and does not become a flood between the nodes.
	if wait := q.counts.refusedFor(spend.Quota, time.Now()); wait > 0 {
		return wait
	}
	retryAfter = q.ask(ctx, spend)
	if retryAfter > 0 {
		q.counts.noteRefusal(spend.Quota, time.Now().Add(retryAfter))
	}
	return retryAfter
}

// Refund undoes a Spend.
func (q *quotas) Refund(ctx context.Context, quota Quota) {
	spend := quota.message()
	spend.Refund = true
	q.counts.noteRefusal(spend.Quota, time.Time{})
	q.ask(ctx, spend)
}

func (q Quota) message() *peerv1.Spend {
	digest := sha256.Sum256([]byte(q.Name))
	return &peerv1.Spend{Quota: binary.LittleEndian.Uint64(digest[:]), PerMinute: uint32(q.PerMinute)}
}

func (q *quotas) ask(ctx context.Context, spend *peerv1.Spend) time.Duration {
	// A caller who hangs up must not get a second count from this node.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), quotaTimeout)
	defer cancel()
	reply, err := q.caller.call(ctx, q.counterOf(spend.Quota), &peerv1.Call{Kind: &peerv1.Call_Spend{Spend: spend}})
	if err != nil {
		return q.counts.spend(spend, time.Now())
	}
	return time.Duration(reply.GetRetryAfterMs()) * time.Millisecond
}

// counterOf is rendezvous hashing, so a node that comes or goes moves only its own share.
func (q *quotas) counterOf(quota uint64) uint64 {
	counter, highest := q.caller.self, uint64(0)
	for _, member := range q.members() {
		if score := rand.NewPCG(quota, member.GetId()).Uint64(); score > highest && replica.Supports(member, storev1.Feature_FEATURE_QUOTAS) {
			counter, highest = member.GetId(), score
		}
	}
	return counter
}

// quotaCounts keeps for each quota the time at which it will be whole again.
type quotaCounts struct {
	mu                    sync.Mutex
	wholeAt, refusedUntil *simplelru.LRU[uint64, time.Time]
}

func newQuotaCounts() *quotaCounts {
	c := new(quotaCounts)
	// These fail only for a size of 0.
	c.wholeAt, _ = simplelru.NewLRU[uint64, time.Time](maxQuotas, nil)
	c.refusedUntil, _ = simplelru.NewLRU[uint64, time.Time](maxQuotas, nil)
	return c
}

func (c *quotaCounts) spend(spend *peerv1.Spend, now time.Time) (retryAfter time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wholeAt, _ := c.wholeAt.Get(spend.GetQuota())
	cost := time.Minute / time.Duration(max(spend.GetPerMinute(), 1))
	if spend.GetRefund() {
		cost = -cost
	}
	owed := max(wholeAt.Sub(now), 0) + cost
	if owed > time.Minute {
		return max(owed-time.Minute, time.Millisecond)
	}
	c.wholeAt.Add(spend.GetQuota(), now.Add(owed))
	return 0
}

func (c *quotaCounts) refusedFor(quota uint64, now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	until, _ := c.refusedUntil.Peek(quota)
	return until.Sub(now)
}

func (c *quotaCounts) noteRefusal(quota uint64, until time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if until.IsZero() {
		c.refusedUntil.Remove(quota)
	} else {
		c.refusedUntil.Add(quota, until)
	}
}
