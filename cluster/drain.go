package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/store"
)

const (
	// flushWait bounds the storing of the results of matches that could not move.
	flushWait = 3 * time.Second
	// strandedWait is how long a match that must park waits for storage, before it tries etcd.
	strandedWait = 3 * time.Second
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
	ephemeral   bool
}

// DrainRequested is closed when the API asks this node to drain and exit.
func (d *drainer) DrainRequested() <-chan struct{} { return d.membership.drainRequested }

// Drain moves the node's matches and standby duties to other nodes. A match that cannot move parks, if
// it may. Otherwise it plays on until ctx or the drain's time-out ends, and then ends with a reason. The
// error reports results and checkpoints that could not be stored.
func (d *drainer) Drain(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	d.membership.beginDrain(d.matches.count(), time.Until(deadline))
	moving, stopMoving := context.WithCancel(ctx)
	var parking sync.WaitGroup
	parking.Go(func() {
		for more := true; more; more = wait.Sleep(moving, replica.TickEvery) {
			d.strand((*replica.Owner).Stranded)
		}
	})
	d.matches.changes.until(ctx, anyMatch, d.drained)
	stopMoving()
	parking.Wait()
	unparked := d.parkRest()
	unstored := d.shutDownRest()
	d.matches.awaitSpectators(ctx)
	ctx, cancel = context.WithTimeout(context.Background(), partingWait)
	defer cancel()
	d.matches.changes.until(ctx, anyMatch, func() bool { return d.matches.countParting() == 0 })
	if unparked > 0 {
		err = fmt.Errorf("%d matches could not park, so they will go back to their last stored checkpoints", unparked)
	}
	if unstored > 0 {
		err = errors.Join(err, fmt.Errorf("the results of %d matches could not be stored, so they will end as lost", unstored))
	}
	return err
}

func (d *drainer) parks(h *hosted) bool { return h.keeper != nil && !d.ephemeral }

// strand tells some of the matches that may park to do so now.
func (d *drainer) strand(must func(*replica.Owner) bool) {
	d.replication.do(func(*replica.Node) {
		for _, h := range d.matches.all() {
			if d.parks(h) && !h.keeper.stranded() && must(h.owner) {
				h.keeper.strand()
			}
		}
	})
}

// parkRest gives the matches that may park a last chance, and counts those that will go back.
func (d *drainer) parkRest() (unparked int) {
	ctx, cancel := context.WithTimeout(context.Background(), flushWait)
	defer cancel()
	d.strand(func(*replica.Owner) bool { return true })
	d.matches.changes.until(ctx, anyMatch, func() bool {
		return !d.membership.storeUp.Load() || !slices.ContainsFunc(d.matches.all(), d.parks)
	})
	d.replication.do(func(*replica.Node) {
		for _, h := range d.matches.all() {
			if d.canGoBack(h) && !h.owner.Protected() {
				unparked++
			}
		}
	})
	return unparked
}

// canGoBack reports whether a match that has not ended has a stored checkpoint, or may have.
func (d *drainer) canGoBack(h *hosted) bool {
	state := h.get()
	return d.parks(h) && state.result == nil && state.created.Match != nil && (h.keeper.stored.Load() != nil || state.created.GetEpoch() > 1)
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
// fail over, and one that has a stored checkpoint to go back to that.
func (d *drainer) shutDownRest() (unstored int) {
	ctx, cancel := context.WithTimeout(context.Background(), flushWait)
	defer cancel()
	var rest []*hosted
	d.replication.do(func(*replica.Node) {
		rest = slices.DeleteFunc(d.matches.all(), func(h *hosted) bool {
			h.abandon(unavailable(errors.New("its node shut down")))
			return h.get().stopped() || d.canGoBack(h) || !d.membership.storeUp.Load() && h.owner.Protected()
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
