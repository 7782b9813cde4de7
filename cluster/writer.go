package cluster

import (
	"context"
	"strings"
	"sync"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/cluster/internal/shelf"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// maxBatches is how many transactions of swaps run at once. What arrives meanwhile shares the next.
	maxBatches = 2
	// maxSingles is how many creations, reports and results, which each need a transaction, run at once.
	maxSingles = 64
	// maxBatchBytes stays well under etcd's default limit of 1.5 MiB for a request.
	maxBatchBytes = 512 << 10
)

// writer commits the replica's writes. A match has one write at a time, so the number of matches
// bounds its queues.
type writer struct {
	store       *store.Store
	replication *replication
	matches     *matchTable
	shelf       *shelf.Shelf
	tasks       *tasks
	instruments

	mu             sync.Mutex
	swaps, singles writeQueue
	// era ends when etcd is restored, and with it the transactions that were taken from the queues.
	era    context.Context
	endEra context.CancelFunc
}

func newWriter(records *store.Store, replication *replication, matches *matchTable, checkpoints *shelf.Shelf, tasks *tasks, report instruments) *writer {
	w := &writer{
		store: records, replication: replication, matches: matches, shelf: checkpoints, tasks: tasks, instruments: report,
		swaps: writeQueue{maxWorkers: maxBatches, batchSize: store.MaxSwaps}, singles: writeQueue{maxWorkers: maxSingles, batchSize: 1},
	}
	w.era, w.endEra = context.WithCancel(tasks.ctx)
	return w
}

// writeQueue holds the newest write of each match. An older one is for a revision that has passed.
type writeQueue struct {
	order  []string
	writes map[string]replica.Write

	workers, maxWorkers, batchSize int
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

// take gives a worker its next batch. With none, the worker is done.
func (q *writeQueue) take() (batch []replica.Write) {
	for size := 0; len(q.order) > 0 && len(batch) < q.batchSize && size < maxBatchBytes; q.order = q.order[1:] {
		write := q.writes[q.order[0]]
		delete(q.writes, write.ID)
		batch, size = append(batch, write), size+write.Next.SizeVT()
	}
	if len(batch) == 0 {
		q.workers--
	}
	return batch
}

func (w *writer) add(write replica.Write) {
	w.mu.Lock()
	defer w.mu.Unlock()
	queue := &w.swaps
	if write.Result != nil || write.Parked != nil || write.Report != nil || write.Revision == 0 {
		queue = &w.singles
	}
	queue.push(write)
	if queue.workers < queue.maxWorkers {
		queue.workers++
		w.tasks.spawn(func() { w.work(queue) })
	}
}

// void fails every write that has not been sent, since it was decided on before a restore was known.
func (w *writer) void(n *replica.Node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endEra()
	w.era, w.endEra = context.WithCancel(w.tasks.ctx)
	for _, queue := range []*writeQueue{&w.swaps, &w.singles} {
		for _, write := range queue.writes {
			n.WriteFailed(write)
		}
		queue.order, queue.writes = nil, nil
	}
}

func (w *writer) work(queue *writeQueue) {
	// The first write was added under the replica's lock. Waiting for that lets all the swaps of a
	// failover share one transaction, where most would queue behind the first two.
	w.replication.do(func(*replica.Node) {})
	for w.tasks.ctx.Err() == nil {
		w.mu.Lock()
		batch, era := queue.take(), w.era
		w.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		outcomes, err := w.transact(era, batch)
		if err != nil {
			w.log.Debug("a write to etcd may not have happened", "error", err)
		}
		w.replication.do(func(n *replica.Node) {
			for i, write := range batch {
				if err == nil {
					n.Written(write, replica.Record(outcomes[i].Current))
				} else {
					w.failed(n, write, err)
				}
			}
		})
	}
}

func (w *writer) failed(n *replica.Node, write replica.Write, err error) {
	n.WriteFailed(write)
	if h := w.matches.get(write.ID); h != nil && write.Revision == 0 && store.Refused(err) {
		h.abandon(unavailable(err))
	}
}

func (w *writer) transact(ctx context.Context, batch []replica.Write) ([]store.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	switch first := batch[0]; {
	case first.Result != nil:
		outcome, err := w.store.EndMatch(ctx, first.Revision, first.Result)
		if outcome.Won {
			w.announceResult(first.Result)
		}
		return []store.Outcome{outcome}, err
	case first.Parked != nil:
		outcome, err := w.store.ParkMatch(ctx, first.Revision, first.Parked)
		return []store.Outcome{outcome}, err
	case first.Report != nil:
		outcome, err := w.store.AddReport(ctx, first.Revision, first.Next, first.Report)
		return []store.Outcome{outcome}, err
	case first.Revision == 0:
		outcome, err := w.store.CreateMatch(ctx, first.Next, first.SideWrites)
		return []store.Outcome{outcome}, err
	}
	swaps := make([]store.Swap, len(batch))
	for i, write := range batch {
		swaps[i] = store.Swap{ID: write.ID, Revision: write.Revision, Next: write.Next}
	}
	return w.store.SwapMatches(ctx, swaps)
}

// announceResult also deletes the checkpoints that the match has stored.
func (w *writer) announceResult(result *storev1.Result) {
	match := result.GetMatch()
	reason := reasonName(result.GetReason())
	if replica.Parks(match) {
		w.tasks.spawn(func() { w.shelf.Prune(w.tasks.ctx, match.GetId(), nil) })
	}
	w.metrics.Game(match.GetGame()).Results.Inc(reason)
	w.tracer.Event(match.GetTraceparent(), "match.result", telemetry.Match(match.GetId()), telemetry.Epoch(match.GetEpoch()), telemetry.String("reason", reason))
	w.log.InfoContext(telemetry.Under(w.tasks.ctx, match.GetTraceparent()), "match ended", "match", match.GetId(), "reason", reason, "detail", result.GetDetail())
}

func reasonName(reason storev1.EndReason) string {
	return strings.ToLower(strings.TrimPrefix(reason.String(), "END_REASON_"))
}
