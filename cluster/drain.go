package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/store"
)

const (
	// flushWait bounds the storing of the results of matches that could not move.
	flushWait = 3 * time.Second
	// partingWait bounds the wait for clients to be told where their match went, or that it ended.
	partingWait = time.Second
)

// drainer empties the node before it exits.
type drainer struct {
	membership  *membership
	directory   *store.Directory
	replication *replication
	matches     *matchTable
	timeout     time.Duration
}

// DrainRequested is closed when the API asks this node to drain and exit.
func (d *drainer) DrainRequested() <-chan struct{} { return d.membership.drainRequested }

// Drain moves the node's matches and standby duties to other nodes. A match that cannot move plays
// on until ctx or the drain's time-out ends, and then ends with a reason. The error reports results
// that could not be stored.
func (d *drainer) Drain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	d.membership.beginDrain(d.matches.count())
	d.matches.changes.until(ctx, anyMatch, d.drained)
	unstored := d.shutDownRest()
	d.matches.awaitSpectators(ctx)
	ctx, cancel = context.WithTimeout(context.Background(), partingWait)
	defer cancel()
	d.matches.changes.until(ctx, anyMatch, func() bool { return d.matches.countParting() == 0 })
	if unstored > 0 {
		return fmt.Errorf("the results of %d matches could not be stored, so they will end as lost", unstored)
	}
	return nil
}

func (d *drainer) drained() (idle bool) {
	// Until the others know of the drain, they may still choose this node as a standby.
	if !d.directory.Member(d.membership.id).GetDraining() && d.membership.storeUp.Load() {
		return false
	}
	d.replication.do(func(n *replica.Node) { idle = d.matches.count() == 0 && n.Counts().Standbys == 0 })
	return idle
}

// shutDownRest ends the matches that no other node will take, and counts the results that it could
// not store. A match that has a lasting standby, and stayed only because etcd is down, is left to
// fail over.
func (d *drainer) shutDownRest() (unstored int) {
	ctx, cancel := context.WithTimeout(context.Background(), flushWait)
	defer cancel()
	var rest []*hosted
	d.replication.do(func(*replica.Node) {
		rest = slices.DeleteFunc(d.matches.all(), func(h *hosted) bool {
			h.abandon(unavailable(errors.New("its node shut down")))
			return h.get().stopped() || !d.membership.storeUp.Load() && h.owner.Protected()
		})
	})
	var ending sync.WaitGroup
	for _, h := range rest {
		ending.Go(func() {
			if h.await(ctx, func(s hostedState) bool { return s.phase != opening || s.stopped() }) && !h.get().stopped() {
				shutDown(h)
			}
		})
	}
	ending.Wait()
	return len(slices.DeleteFunc(rest, func(h *hosted) bool { return h.get().stopped() }))
}
