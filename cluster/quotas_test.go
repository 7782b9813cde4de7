package cluster

import (
	"testing"
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

func TestAQuotaAllowsItsMinuteAtOnceAndThenItsRate(t *testing.T) {
	counts, now, spend := newQuotaCounts(), time.Now(), &peerv1.Spend{Quota: 1, PerMinute: 10}
	granted := func() (count int) {
		for counts.spend(spend, now) == 0 {
			count++
		}
		return count
	}
	if got, wait := granted(), counts.spend(spend, now); got != 10 || wait != 6*time.Second {
		t.Errorf("%d were granted, and then the wait is %v", got, wait)
	}
	counts.spend(&peerv1.Spend{Quota: 1, PerMinute: 10, Refund: true}, now)
	for _, step := range []struct {
		wait time.Duration
		want int
	}{{0, 1}, {12 * time.Second, 2}, {time.Hour, 10}} {
		if now = now.Add(step.wait); granted() != step.want {
			t.Errorf("after %v, other than %d were granted", step.wait, step.want)
		}
	}
}

func TestANodeCounts100000Quotas(t *testing.T) {
	counts, now := newQuotaCounts(), time.Now()
	for quota := range uint64(100_001) {
		counts.spend(&peerv1.Spend{Quota: quota, PerMinute: 1}, now)
		counts.noteRefusal(quota, now.Add(time.Second))
	}
	if counts.wholeAt.Len() != 100_000 || counts.refusedUntil.Len() != 100_000 {
		t.Errorf("it holds %d and %d", counts.wholeAt.Len(), counts.refusedUntil.Len())
	}
}
