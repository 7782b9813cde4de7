package node

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/api"
	"github.com/rally/rally/internal/api/lobby"
	"github.com/rally/rally/internal/auth/selfsigned"
	"github.com/rally/rally/internal/matchmaker"
	"github.com/rally/rally/internal/sim/replay"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/store/results"
	"github.com/rally/rally/internal/transport/gateway"
	"github.com/rally/rally/internal/version"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// parts are what hosts matches. Players' packets go from the gateway to the host's actors, and the
// cluster decides which matches the host runs.
type parts struct {
	storage storage
	gateway *gateway.Gateway
	host    *actors.Host
	cluster *cluster.Cluster
	routes  *http.ServeMux
	// certificates are for WebTransport. A node that serves none still names them in tokens.
	certificates *selfsigned.Certificates
	// lobby is nil if it is off.
	lobby http.Handler

	// stopDuties gives up the matchmaker and the other jobs that one node does for all.
	stopDuties context.CancelFunc
}

// localParts builds what needs no etcd.
func (n *Node) localParts(ctx context.Context) (*parts, error) {
	p, l, tuning := &parts{routes: http.NewServeMux()}, n.listeners, n.config.Tuning
	p.certificates = selfsigned.New(n.keys.ring, n.options.Network.WebTransport.Rotation)
	var err error
	p.gateway, err = gateway.New(gateway.Config{
		Name: n.options.Name, UDP: l.udp, Relay: l.relay, WS: l.ws, TLS: l.wsTLS, Origins: n.options.Network.Origins,
		WebTransport: l.quic, WebTransportTLS: cmp.Or(l.quicTLS, p.certificates.TLS()), Public: l.public,
		Keys: n.keys.ring, Settings: tuning.Gateway, Metrics: &n.metrics, Log: n.log, Probes: n.publicProbes(), Route: n.publicRoute,
	})
	if err != nil {
		return nil, err
	}
	n.onClose(p.gateway.Close)

	host := actors.Config{
		Node: n.options.Name, Games: n.options.Games, DevBuild: n.options.DevBuild, Settings: tuning.Match, MaxLatePeriods: tuning.Cluster.MaxLatePeriods(),
		Metrics: &n.metrics, Tracer: n.exporter.Tracer, Log: n.log, Flush: p.gateway.Flush, Announce: p.gateway.Announce,
		Directions: (&directions{public: l.public, certificates: p.certificates}).current,
	}
	if p.storage, err = n.openStorage(ctx); err != nil {
		return nil, err
	}
	if recorder := p.storage.recorder; recorder != nil {
		host.Record = func(matchID string, epoch uint64) actors.Recording { return recorder.Record(matchID, epoch) }
	}
	if p.host, err = actors.NewHost(host); err != nil {
		return nil, err
	}
	n.onClose(p.host.Close)
	return p, nil
}

// join adds the cluster, and opens the node to players.
func (n *Node) join(p *parts, records *store.Store) (err error) {
	o, l, tuning := n.options, n.listeners, n.config.Tuning
	if o.DrainTimeout > 0 {
		tuning.Cluster.DrainTimeout = o.DrainTimeout
	}
	if o.NoRebalance {
		tuning.Cluster.Rebalance.Enabled = false
	}
	p.cluster, err = cluster.New(cluster.Config{
		Self: &storev1.Member{
			Name: o.Name, Region: o.Region, Zone: o.Zone, Host: o.Host, MaxMatches: uint32(o.MaxMatches), Release: version.String(),
			PeerAddress: l.advertisedPeer, RelayAddress: l.advertisedPeer,
			PublicUdp: l.public.UDP, PublicWs: l.public.WS, PublicAddresses: l.public.Addresses(),
		},
		Host: p.host, Store: records, Storage: p.storage.blobs, Ephemeral: o.Ephemeral, Peers: l.peer, Keys: n.keys.ring, Settings: tuning.Cluster,
		Metrics: &n.metrics, Tracer: n.exporter.Tracer, Logger: n.log,
	})
	if err != nil {
		return err
	}
	n.onClose(p.cluster.Close)
	p.gateway.Serve(p.cluster, p.host)
	return nil
}

// serveAPI adds the control API, and stands for the duties behind it: the matchmaker, the
// timers of parked matches, and the sweeping of what is old.
func (n *Node) serveAPI(p *parts, records *store.Store) error {
	name, tuning := n.options.Name, n.config.Tuning.API
	reader := results.NewReader(n.life, records, func() bool { return !p.cluster.AllSupport(storev1.Feature_FEATURE_CHECKED_CURSORS) })
	if n.options.Etcd.Shared {
		tuning.Results.CompactEvery = 0
	}
	sweeper := results.NewSweeper(reader, tuning.Results, &n.metrics, n.log)
	maker := matchmaker.New(matchmaker.Config{
		Node: name, Queues: n.config.Queues, Settings: tuning.Tickets, Store: records, Allocator: p.cluster,
		Metrics: &n.metrics, Tracer: n.exporter.Tracer, Log: n.log,
	})
	server, err := api.New(api.Options{
		Cluster: p.cluster, Store: records, Results: reader, Matchmaker: maker, Keyring: n.keys.ring, Keys: n.keys.api, Certificates: p.certificates,
		Settings: tuning.Settings, Replays: p.storage.replays, Games: n.options.Games, Ready: func() bool { return n.ready() == nil },
		Metrics: &n.metrics, Tracer: n.exporter.Tracer, Log: n.log,
	})
	if err != nil {
		return err
	}
	server.Mount(p.routes)

	ctx, stopDuties := context.WithCancel(n.life)
	p.stopDuties = stopDuties
	if n.config.Lobby.On() {
		p.lobby, err = lobby.New(n.life, lobby.Config{
			Settings: n.config.Lobby, Secrets: n.keys.jwtSecrets, Origins: n.options.Network.Origins, API: server, Cluster: p.cluster,
			Store: records, Matchmaker: maker, Keyring: n.keys.ring, Metrics: &n.metrics, Tracer: n.exporter.Tracer, Log: n.log,
		})
		if err != nil {
			return err
		}
	}
	var duties sync.WaitGroup
	duties.Go(func() { maker.Run(ctx) })
	duties.Go(func() { records.Lead(ctx, store.Sweeper, name, sweeper.Run) })
	duties.Go(func() { records.Lead(ctx, store.Waker, name, p.cluster.TendParked) })
	if p.storage.blobs != nil {
		// Not waited for, since a dead mount would hold up the shutdown.
		go records.Lead(ctx, store.ReplaySweeper, name, func(ctx context.Context) {
			replay.Retain(ctx, replay.In(p.storage.blobs), n.config.Tuning.Replay, n.log)
		})
	}
	n.onClose(func() {
		server.Close()
		n.stopHTTP()
		duties.Wait()
	})
	return nil
}
