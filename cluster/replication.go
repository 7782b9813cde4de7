package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/rally/rally/cluster/internal/peer"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

var dropOverLimit = telemetry.NewDropReason("peer_over_limit")

// replication lets goroutines share the replica.Node. No tick takes its lock, since a tick touches
// only its match's Ledger, and nothing done under it runs an actor or waits for a socket.
type replication struct {
	changes *signals

	// mu guards every call into the node and its owners.
	mu   sync.Mutex
	node *replica.Node
	// dozing is set while the next tick is a dormant node's. roused brings that forward.
	dozing bool
	roused chan struct{}
}

func (r *replication) do(call func(*replica.Node)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call(r.node)
	if r.dozing && !r.node.Dormant() {
		r.dozing = false
		poke(r.roused)
	}
}

// keepTime ticks the replica until ctx ends, and calls then after each tick.
func (r *replication) keepTime(ctx context.Context, then func()) {
	timer := time.NewTimer(replica.TickEvery)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-r.roused:
		case <-ctx.Done():
			return
		}
		pause := replica.TickEvery
		r.do(func(n *replica.Node) {
			r.dozing = false
			if n.Tick(time.Now()); n.Dormant() {
				r.dozing, pause = true, replica.DormantTickEvery
			}
		})
		r.changes.notifyAll()
		then()
		timer.Reset(pause)
	}
}

func (r *replication) observe(id string, record store.Match) {
	r.do(func(n *replica.Node) { n.Observe(id, replica.Record(record)) })
	r.changes.notify(id)
}

func (r *replication) suspects(node uint64) (suspected bool) {
	r.do(func(n *replica.Node) { suspected = n.Suspects(node) })
	return suspected
}

func (r *replication) silent(node uint64) (silent bool) {
	r.do(func(n *replica.Node) { silent = n.Silent(node) })
	return silent
}

func (r *replication) doubts(node uint64) (doubted bool) {
	r.do(func(n *replica.Node) { doubted = n.Doubts(node) })
	return doubted
}

func (r *replication) report(metrics *telemetry.Metrics) {
	r.do(func(n *replica.Node) {
		counts := n.Counts()
		metrics.UnprotectedMatches.Set(counts.Unprotected)
		metrics.Standbys.Set(counts.Standbys)
		metrics.CheckpointBytes.Set(counts.CheckpointBytes)
		metrics.CheckpointsWaiting.Set(counts.Transfers)
		metrics.Drops.Add(dropOverLimit, n.TakeOverLimit())
	})
}

func (r *replication) unreachable(match *storev1.Match) (unreachable bool) {
	r.do(func(n *replica.Node) { unreachable = n.Unreachable(match) })
	return unreachable
}

// sweep ends the matches that no node can run any more.
func (r *replication) sweep(directory *store.Directory, self uint64, lostAfter time.Duration) {
	leased := map[uint64]bool{}
	for _, member := range directory.Members() {
		leased[member.GetId()] = true
	}
	var records []replica.Record
	for _, record := range directory.Matches() {
		if record.GetOwner() == self || !leased[record.GetOwner()] {
			records = append(records, replica.Record(record))
		}
	}
	r.do(func(n *replica.Node) { n.Sweep(records, lostAfter) })
}

// sendVia returns a function that sends to a peer unless that seems to be gone. It holds the lock
// meanwhile, or the network could be left with a queue for a peer that has just been forgotten.
func (r *replication) sendVia(network *peer.Network) func(to uint64, m *peerv1.Message) bool {
	return func(to uint64, m *peerv1.Message) (sent bool) {
		r.do(func(n *replica.Node) {
			sent = n.Knows(to) && !n.Suspects(to)
			if sent {
				network.Send(to, m)
			}
		})
		return sent
	}
}

// environment is the replica's way to the world.
type environment struct {
	*peer.Network
	writer    *writer
	directory *store.Directory
	addresses *addressBook
	runner    *runner
	started   time.Time
}

func (e *environment) Uptime() time.Duration { return time.Since(e.started) }

func (e *environment) Offload(work, done func()) {
	e.runner.tasks.spawn(func() {
		work()
		e.runner.replication.do(func(*replica.Node) { done() })
	})
}

func (e *environment) Write(write replica.Write) { e.writer.add(write) }

func (e *environment) Lookup(id string) replica.Record { return replica.Record(e.directory.Match(id)) }

func (e *environment) Forget(id uint64) {
	e.Network.Forget(id)
	e.addresses.forget(id)
}

func (e *environment) Restore(owner *replica.Owner, log replica.Log, takeover replica.Takeover) replica.Match {
	return e.runner.restore(owner, log, takeover)
}

func (e *environment) TryLoad(match *storev1.Match, checkpoint []byte, done func(loads bool)) {
	e.runner.tryLoad(match, checkpoint, done)
}
