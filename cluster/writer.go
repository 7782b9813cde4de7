package cluster

import (
	"context"
	"strings"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
)

const (
	// maxBatches is how many transactions of swaps run at once. What arrives meanwhile shares the next.
	maxBatches = 2
	// maxSingles is how many creations and results, which each need a transaction, run at once.
	maxSingles = 64
	// maxBatchBytes stays well under etcd's default limit of 1.5 MiB for a request.
	maxBatchBytes = 512 << 10
)

// writer commits the replica's writes. The cluster's mu guards it. A match has one write at a
// time, so the number of matches bounds its queues.
type writer struct {
	*Cluster
	swaps, singles   writeQueue
	batches, singled int
}

func newWriter(c *Cluster) *writer { return &writer{Cluster: c} }

// writeQueue holds the newest write of each match. An older one is for a revision that has passed.
type writeQueue struct {
	order  []string
	writes map[string]replica.Write
}

func (q *writeQueue) push(write replica.Write) {
	if q.writes == nil {
		q.writes = map[string]replica.Write{}
	}
	older, queued := q.writes[write.ID]
	if !queued {
		q.order = append(q.order, write.ID)
	}
	if write.Revision >= older.Revision {
		q.writes[write.ID] = write
	}
}

func (q *writeQueue) pop() replica.Write {
	write := q.writes[q.order[0]]
	delete(q.writes, write.ID)
	q.order = q.order[1:]
	return write
}

func (w *writer) add(write replica.Write) {
	if write.Result != nil || write.Revision == 0 {
		w.singles.push(write)
		w.work(&w.singles, &w.singled, maxSingles, 1)
	} else {
		w.swaps.push(write)
		w.work(&w.swaps, &w.batches, maxBatches, store.MaxSwaps)
	}
}

// work starts another worker on a queue, if there is room for one.
func (w *writer) work(queue *writeQueue, workers *int, maxWorkers, batchSize int) {
	if *workers == maxWorkers {
		return
	}
	*workers++
	w.spawn(func() {
		for w.ctx.Err() == nil {
			var batch []replica.Write
			w.locked(func() {
				for size := 0; len(queue.order) > 0 && len(batch) < batchSize && size < maxBatchBytes; {
					batch = append(batch, queue.pop())
					size += batch[len(batch)-1].Next.SizeVT()
				}
				if len(batch) == 0 {
					*workers--
				}
			})
			if len(batch) == 0 {
				return
			}
			w.commit(batch)
		}
	})
}

func (w *writer) commit(batch []replica.Write) {
	outcomes, err := w.transact(batch)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.log.Debug("a write to etcd may not have happened", "error", err)
	}
	for i, write := range batch {
		if err == nil {
			w.replica.Written(write, outcomes[i].Current)
			continue
		}
		w.replica.WriteFailed(write)
		if h := w.matches[write.ID]; h != nil && write.Revision == 0 && store.Refused(err) {
			h.refusal = err
			h.owner.Abandon()
		}
	}
}

func (w *writer) transact(batch []replica.Write) ([]store.Outcome, error) {
	ctx, cancel := context.WithTimeout(w.ctx, storeTimeout)
	defer cancel()
	switch first := batch[0]; {
	case first.Result != nil:
		outcome, err := w.store.EndMatch(ctx, first.Revision, first.Result)
		if outcome.Won {
			w.announceResult(first)
		}
		return []store.Outcome{outcome}, err
	case first.Revision == 0:
		outcome, err := w.store.CreateMatch(ctx, first.Next, first.Rider)
		return []store.Outcome{outcome}, err
	}
	swaps := make([]store.Swap, len(batch))
	for i, write := range batch {
		swaps[i] = write.Swap
	}
	return w.store.SwapMatches(ctx, swaps)
}

func (w *writer) announceResult(write replica.Write) {
	match := write.Result.GetMatch()
	reason := strings.ToLower(strings.TrimPrefix(write.Result.GetReason().String(), "END_REASON_"))
	w.metrics.Results.Inc(reason)
	w.tracer.Event(match.GetTraceparent(), "match.result", telemetry.Match(write.ID), telemetry.Epoch(match.GetEpoch()), telemetry.String("reason", reason))
	w.log.InfoContext(telemetry.Under(w.ctx, match.GetTraceparent()), "match ended", "match", write.ID, "reason", reason, "detail", write.Result.GetDetail())
}
