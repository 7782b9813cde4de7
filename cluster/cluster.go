// Package cluster makes one service of many nodes: membership, placement, ownership, replication,
// failover and drain. The decisions are made by a replica.Node; this package connects it to etcd,
// the peers and the match actors.
//
// The package is exported only for Rally's own wiring, in terms of internal types. It is not for
// other programs, and may change in any release.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rally/rally/cluster/internal/balance"
	"github.com/rally/rally/cluster/internal/peer"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/cluster/internal/shelf"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
)

// Cluster is one node's part in the cluster. Its methods are those of the parts that it embeds.
type Cluster struct {
	*roster
	*placer
	*matchCalls
	*router
	*drainer
	*quotas

	warden  *warden
	tasks   *tasks
	network *peer.Network
}

// instruments are where a part reports.
type instruments struct {
	metrics *telemetry.Metrics
	tracer  *telemetry.Tracer
	log     *slog.Logger
}

// New starts to join the cluster. It does not wait for etcd.
func New(config Config) (*Cluster, error) {
	if config.Self == nil || config.Host == nil || config.Store == nil || config.Keys == nil || config.Peers == nil {
		return nil, errors.New("a cluster needs a member, a host, a store, keys and a listener")
	}
	settings := cmp.Or(config.Settings, DefaultSettings())
	report := instruments{cmp.Or(config.Metrics, new(telemetry.Metrics)), config.Tracer, cmp.Or(config.Logger, slog.New(slog.DiscardHandler))}
	self, tasks := describe(config.Self, config.Host.Games(), config.Host.DevBuild()), newTasks()
	self.Pinned, self.HasStorage = !settings.Rebalance.Enabled, config.Storage != nil
	changes := newSignals(tasks.ctx.Done())

	// What etcd and the peers say goes to the replica, and the replica acts on both, so these four
	// are made first and filled in below.
	replication, fromEtcd, fromPeers, env := &replication{changes: changes, roused: make(chan struct{}, 1)}, new(observer), new(inbox), new(environment)
	directory := store.NewDirectory(config.Store, fromEtcd)
	network := peer.New(peer.Config{
		Self: self.GetId(), Listener: config.Peers, Keys: config.Keys, Handler: fromPeers,
		Settings: settings.Peers, Metrics: report.metrics, Log: report.log,
	})
	replication.node = replica.New(self, settings.Failover, env, time.Now())
	replication.node.Rebalance(settings.Rebalance)

	membership := newMembership(self, config.Store, replication, report)
	addresses, matches := newAddressBook(), newMatchTable(changes, report.metrics)
	checkpoints := shelf.New(config.Storage, config.Store, shelf.Limits{Each: settings.Parking.MaxEtcdCheckpoint, All: settings.Parking.MaxEtcdBytes}, report.metrics)
	writer := newWriter(config.Store, replication, matches, checkpoints, tasks, report)
	records := &recordReader{store: config.Store, membership: membership, replication: replication, ended: writer.announceResult}
	runner := &runner{
		node: self.GetName(), host: config.Host, replication: replication, matches: matches, addresses: addresses,
		tasks: tasks, shelf: checkpoints, parking: settings.Parking, callTimeout: settings.CallTimeout, instruments: report,
	}
	faults := &faultBook{instruments: report}
	load := newLoadGauge(settings, membership, directory, matches, report)
	server := &callServer{
		creator:  &creator{games: config.Host.Games(), membership: membership, replication: replication, matches: matches, runner: runner},
		unparker: &unparker{runner: runner, records: records, membership: membership},
		matches:  matches, membership: membership, replication: replication, load: load, quotas: newQuotaCounts(), metrics: report.metrics,
		drainTimeout: settings.DrainTimeout,
	}
	caller := newCaller(self.GetId(), server.serve, replication.sendVia(network))
	runner.caller = caller
	*fromEtcd = observer{addresses: addresses, network: network, replication: replication, instruments: report}
	*fromPeers = inbox{
		replication: replication, network: network, caller: caller, serve: server.serve, tasks: tasks,
		callTimeout: settings.CallTimeout, metrics: report.metrics, serving: make(chan struct{}, maxServing),
	}
	*env = environment{Network: network, writer: writer, directory: directory, addresses: addresses, runner: runner, started: time.Now()}

	roster := &roster{membership: membership, directory: directory, replication: replication, caller: caller, callTimeout: settings.CallTimeout}
	placer := &placer{roster: roster, store: config.Store, faults: faults, instruments: report, underWay: map[uint64]balance.Usage{}}
	waker := &waker{placer: placer, records: records, tasks: tasks, instruments: report}
	c := &Cluster{
		roster: roster, tasks: tasks, network: network, placer: placer,
		warden:     &warden{waker: waker, records: records, shelf: checkpoints, sweepEvery: settings.Parking.SweepEvery, instruments: report},
		matchCalls: &matchCalls{records: records, waker: waker, directory: directory, membership: membership, replication: replication, caller: caller, callTimeout: settings.CallTimeout},
		router:     &router{self: self.GetId(), matches: matches, directory: directory, records: records, waker: waker, addresses: addresses, replication: replication},
		quotas:     &quotas{members: roster.Members, caller: caller, counts: server.quotas},
		drainer:    &drainer{membership: membership, directory: directory, replication: replication, matches: matches, timeout: settings.DrainTimeout, ephemeral: config.Ephemeral},
	}
	recovery := &recovery{
		store: config.Store, directory: directory, membership: membership, replication: replication, writer: writer, addresses: addresses, instruments: report,
	}
	leaks := &leakFinder{matches: matches, replication: replication, log: report.log}

	network.Serve()
	tasks.spawn(func() { membership.keepLease(tasks.ctx, settings.Lease) })
	tasks.every(spaceCheckEvery, func() { membership.checkSpace(tasks.ctx) })
	tasks.spawn(func() { recovery.followDirectory(tasks.ctx) })
	tasks.every(replica.SweepEvery, func() { recovery.sweep(tasks.ctx, settings.LostAfter) })
	tasks.spawn(func() { replication.keepTime(tasks.ctx, func() { caller.failWhere(replication.suspects) }) })
	tasks.spawn(func() { faults.follow(tasks.ctx, config.Store) })
	tasks.every(time.Second, leaks.sample)
	tasks.every(replica.SweepEvery, func() {
		load.sample()
		replication.sweep(directory, self.GetId(), settings.LostAfter)
		replication.report(report.metrics)
	})
	return c, nil
}

// TendParked wakes the parked matches whose time has come, and deletes the checkpoints that are not
// needed, until ctx ends. One node at a time should run it.
func (c *Cluster) TendParked(ctx context.Context) { c.warden.tend(ctx) }

// Close leaves the cluster. Matches that are still here pass to their standbys, as after a crash.
func (c *Cluster) Close() {
	c.tasks.stop()
	c.network.Close()
	c.tasks.running.Wait()
}
