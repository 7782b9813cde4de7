package cluster

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/store"
)

// recovery keeps the directory current, and repairs an etcd that has been restored or replaced.
// replica.Memory and replica.Node.Recover have the rules.
type recovery struct {
	store       *store.Store
	directory   *store.Directory
	membership  *membership
	replication *replication
	writer      *writer
	addresses   *addressBook
	instruments
}

func (r *recovery) followDirectory(ctx context.Context) {
	for {
		err := r.directory.Follow(ctx)
		if errors.Is(err, store.ErrRestored) {
			r.recover(ctx)
		} else {
			r.log.Debug("listing the cluster again", "cause", err)
		}
		if !wait.Sleep(ctx, storeRetry) {
			return
		}
	}
}

// recover returns once etcd has all that this node knew, or ctx ends.
func (r *recovery) recover(ctx context.Context) {
	r.metrics.EtcdRestores.Inc()
	r.log.Warn("etcd was restored or replaced; running matches go on, and are being written back")
	known := r.directory.Memory()
	memory := replica.Memory{Records: toReplica(known.Records), Revision: known.Revision, At: known.At}
	for {
		survey, err := r.writeBack(ctx, memory)
		if err == nil {
			r.replication.do(func(n *replica.Node) {
				r.writer.void(n)
				n.Recover(survey.Era)
			})
			r.store.Resume(survey)
			poke(r.membership.amended)
			return
		}
		r.log.Debug("writing matches back again", "cause", err)
		if !wait.Sleep(ctx, storeRetry) {
			return
		}
	}
}

func (r *recovery) writeBack(ctx context.Context, memory replica.Memory) (store.Survey, error) {
	survey, err := r.store.Survey(ctx)
	if err != nil || survey.Complete {
		return survey, err
	}
	repairs, horizon := memory.Repairs(toReplica(survey.Records), survey.Horizon)
	records, deleted := make(map[string]store.Match, len(repairs)), 0
	for id, record := range repairs {
		records[id] = store.Match(record)
		if record.Match == nil {
			deleted++
		}
	}
	if err := r.store.WriteBack(ctx, &survey, records, horizon); err != nil {
		return survey, err
	}
	r.log.Info("wrote back what etcd had lost", "live", len(records)-deleted, "ended", deleted)
	return survey, nil
}

func toReplica(records map[string]store.Match) map[string]replica.Record {
	converted := make(map[string]replica.Record, len(records))
	for id, record := range records {
		converted[id] = replica.Record(record)
	}
	return converted
}

// sweep finds out which of the nodes that have not reported since a restore are dead.
func (r *recovery) sweep(ctx context.Context, lostAfter time.Duration) {
	var awaited []replica.Absentee
	r.replication.do(func(n *replica.Node) {
		n.SweepHeld(lostAfter)
		r.metrics.EtcdHeldMatches.Set(n.Held())
		awaited = n.Awaited()
	})
	var asking sync.WaitGroup
	for _, node := range awaited {
		asking.Go(func() {
			if refuses(ctx, cmp.Or(node.Address, r.addresses.member(node.ID).GetPeerAddress())) {
				r.replication.do(func(n *replica.Node) { n.Dead(node.ID) })
			}
		})
	}
	asking.Wait()
}

// refuses tells a process that has ended from one that cannot be reached, which the peers' network does not.
func refuses(ctx context.Context, address string) bool {
	conn, err := (&net.Dialer{Timeout: replica.SweepEvery / 4}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
