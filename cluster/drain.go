package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// flushWait bounds the storing of the results of matches that could not move.
	flushWait = 3 * time.Second
	// partingWait bounds the wait for clients to be told where their match went, or that it ended.
	partingWait = time.Second
)

// DrainNode asks the node with a name to drain and exit. It does not wait for that.
func (c *Cluster) DrainNode(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, c.settings.CallTimeout)
	defer cancel()
	for _, member := range slices.Backward(c.Members()) {
		if member.GetName() == name {
			_, err := c.call(ctx, member.GetId(), &peerv1.Call{Kind: &peerv1.Call_Drain{Drain: &peerv1.Drain{}}})
			return err
		}
	}
	return fmt.Errorf("node %q: %w", name, ErrNotFound)
}

// DrainRequested is closed when the API asks this node to drain and exit.
func (c *Cluster) DrainRequested() <-chan struct{} { return c.drainRequested }

func (c *Cluster) beginDrain() {
	if c.self.GetDraining() {
		return
	}
	c.log.Info("draining", "matches", len(c.matches))
	c.metrics.Draining.Set(1)
	c.amend(func(self *storev1.Member) { self.Draining = true })
	c.replica.Drain()
}

// Drain moves the node's matches and standby duties to other nodes. A match that cannot move plays
// on until ctx or the drain's time-out ends, and then ends with a reason. The error reports results
// that could not be stored.
func (c *Cluster) Drain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.settings.DrainTimeout)
	defer cancel()
	c.locked(c.beginDrain)
	c.until(ctx, func() bool {
		// Until the others know of the drain, they may still choose this node as a standby.
		announced := c.directory.Member(c.id).GetDraining() || !c.storeUp.Load()
		return announced && len(c.matches) == 0 && c.replica.Counts().Standbys == 0
	})
	unstored := c.shutDownRest()
	ctx, cancel = context.WithTimeout(c.ctx, partingWait)
	defer cancel()
	c.until(ctx, func() bool { return len(c.parting) == 0 })
	if unstored > 0 {
		return fmt.Errorf("the results of %d matches could not be stored, so they will end as lost", unstored)
	}
	return nil
}

// shutDownRest ends the matches that no other node will take, and counts the results that it could
// not store. A match that has a lasting standby, and stayed only because etcd is down, is left to
// fail over.
func (c *Cluster) shutDownRest() (unstored int) {
	ctx, cancel := context.WithTimeout(c.ctx, flushWait)
	defer cancel()
	var rest []*hosted
	c.locked(func() {
		rest = slices.DeleteFunc(slices.Collect(maps.Values(c.matches)), func(h *hosted) bool {
			h.refusal = errors.New("its node shut down")
			h.owner.Abandon()
			return h.gone || !c.storeUp.Load() && h.owner.Protected()
		})
	})
	var ending sync.WaitGroup
	for _, h := range rest {
		ending.Go(func() {
			if c.until(ctx, func() bool { return h.actor != nil || h.gone }) && !isClosed(h.stopped) {
				_ = h.end(ctx, logv1.Reason_REASON_SHUT_DOWN, "its node shut down, and no other could take the match")
			}
		})
	}
	ending.Wait()
	for _, h := range rest {
		if !isClosed(h.stopped) {
			unstored++
		}
	}
	return unstored
}
