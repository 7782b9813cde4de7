// Package node puts one node together from its parts, and takes it apart in the right order.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/node/config"
	"github.com/rally/rally/internal/node/web"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/telemetry/export"
	"github.com/rally/rally/internal/version"
)

// Node is a running node.
type Node struct {
	options   Options
	config    config.Config
	log       *slog.Logger
	metrics   telemetry.Metrics
	exporter  *export.Exporter
	keys      *liveKeys
	listeners *listeners
	site      web.Site

	// parts is nil, and waiting says why, until etcd has been reached.
	parts    atomic.Pointer[parts]
	waiting  atomic.Pointer[error]
	draining atomic.Bool

	// life ends when Close begins.
	life       context.Context
	endLife    context.CancelFunc
	background sync.WaitGroup
	closers    []func()
	closeOnce  sync.Once
	stopHTTP   func()
	done       chan struct{}

	drainLimit    context.Context
	cutDrainShort context.CancelFunc
	drainOnce     sync.Once
	drainErr      error
}

// Start returns once the node has joined its cluster. The context bounds only that wait.
func Start(ctx context.Context, options Options) (*Node, error) {
	n := &Node{options: options, done: make(chan struct{})}
	n.life, n.endLife = context.WithCancel(context.Background())
	n.drainLimit, n.cutDrainShort = context.WithCancel(n.life)
	if err := n.start(ctx); err != nil {
		n.Close()
		return nil, err
	}
	if err := n.listeners.checkWebTransportName(); err != nil {
		n.log.Warn("browsers will not use WebTransport: --webtransport-tls-cert does not fit --public-webtransport", "error", err)
	}
	n.log.Info("node is ready", "version", version.String(), "api", n.listeners.apiURL,
		"udp", n.listeners.public.UDP, "ws", n.listeners.public.WS, "webtransport", cmp.Or(n.listeners.public.WebTransport, "off"), "peer", n.listeners.advertisedPeer)
	go func() {
		select {
		case <-n.parts.Load().cluster.DrainRequested():
			_ = n.Drain(context.Background()) // Kept for other callers of Drain.
		case <-n.life.Done():
		}
	}()
	return n, nil
}

// start checks everything that a user can get wrong before it logs or waits for anything.
func (n *Node) start(ctx context.Context) (err error) {
	if err := n.options.complete(); err != nil {
		return err
	}
	n.log = export.WithTraceIDs(n.options.Log, n.traceOf).With("node", n.options.Name)
	if n.keys, err = loadKeys(n.options.Keys); err != nil {
		return err
	}
	etcdConfig, err := n.options.Etcd.clientConfig()
	if err != nil {
		return err
	}
	if n.config, err = config.Load(n.options.Config); err != nil {
		return err
	}
	if n.options.DevQueues && n.options.Config == "" {
		if n.config, err = config.Parse([]byte(config.DevYAML(n.options.Games))); err != nil {
			return err
		}
	}
	if err := n.settleSite(); err != nil {
		return err
	}
	if err := n.settleLobby(); err != nil {
		return err
	}
	if n.exporter, err = export.Start(ctx, n.options.Name, &n.metrics, n.log); err != nil {
		return err
	}
	n.onClose(n.exporter.Close)
	if n.listeners, err = listen(n.options.Network); err != nil {
		return err
	}
	n.onClose(n.listeners.close)
	p, err := n.localParts(ctx)
	if err != nil {
		return err
	}
	n.serveHTTP()
	n.background.Go(func() { n.keys.follow(n.life, n.log) })

	if timeout := n.options.Etcd.Wait; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	rarely := rate.Sometimes{Interval: time.Minute}
	etcdConfig.Metrics, etcdConfig.Log = &n.metrics, n.log
	records, err := reachEtcd(ctx, etcdConfig, n.options.Etcd.Prefix, func(err error) {
		n.waiting.Store(&err)
		rarely.Do(func() { n.log.Warn("waiting for etcd", "error", err) })
	})
	if err != nil {
		return err
	}
	n.onClose(func() { _ = records.Close() })
	if !n.options.NoMonitor {
		n.onClose(monitors.add(n))
	}
	if err := n.join(p, records); err != nil {
		return err
	}
	if err := n.serveAPI(p, records); err != nil {
		return err
	}
	n.parts.Store(p)
	return n.awaitReady(ctx)
}

func (n *Node) traceOf(matchID string) string {
	if p := n.parts.Load(); p != nil {
		return p.cluster.Traceparent(matchID)
	}
	return ""
}

func (o *Options) complete() error {
	hostname, _ := os.Hostname()
	o.Name, o.Host = cmp.Or(o.Name, hostname), cmp.Or(o.Host, hostname)
	switch {
	case o.Name == "" || len(o.Name) > 253:
		return errors.New("--name must have 1 to 253 bytes")
	case o.MaxMatches < 0 || o.MaxMatches > 1e9:
		return errors.New("--max-matches must be a number of matches, or 0 for no limit")
	case o.DrainTimeout < 0:
		return errors.New("--drain-timeout must not be negative")
	case o.Etcd.Wait < 0:
		return errors.New("--etcd-wait must not be negative")
	}
	return o.Network.WebTransport.complete()
}

func (n *Node) awaitReady(ctx context.Context) error {
	for {
		err := n.ready()
		if err == nil {
			return nil
		}
		if !wait.Sleep(ctx, 10*time.Millisecond) {
			return fmt.Errorf("cannot join the cluster: %w", err)
		}
	}
}

// ready stays nil through an etcd outage, since running matches go on.
func (n *Node) ready() error {
	if n.draining.Load() {
		return errors.New("draining")
	}
	if p := n.parts.Load(); p != nil {
		return p.cluster.Ready()
	}
	if reason := n.waiting.Load(); reason != nil {
		return *reason
	}
	return errors.New("waiting for etcd")
}

// APIURL is where this machine reaches the control API.
func (n *Node) APIURL() string { return n.listeners.apiURL }

// Done is closed once the node has stopped.
func (n *Node) Done() <-chan struct{} { return n.done }

// Drain moves the matches away and closes the node. Later calls wait for the first, and give its outcome.
func (n *Node) Drain(ctx context.Context) error {
	// Whichever caller's context ends first cuts the drain short.
	defer context.AfterFunc(ctx, n.cutDrainShort)()
	n.drainOnce.Do(func() {
		if n.life.Err() != nil {
			return
		}
		p, began := n.parts.Load(), time.Now()
		n.draining.Store(true)
		p.stopDuties()
		limit, cancel := context.WithCancel(ctx) // It has the caller's deadline, by which the drain sets its pace.
		defer cancel()
		defer context.AfterFunc(n.drainLimit, cancel)()
		n.drainErr = p.cluster.Drain(limit)
		if n.drainErr == nil {
			n.log.Info("drained", "took", time.Since(began).Round(time.Millisecond))
		}
	})
	n.Close()
	return n.drainErr
}

// onClose adds a step to Close, which runs the last added first.
func (n *Node) onClose(step func()) { n.closers = append(n.closers, step) }

// Close stops the node without moving its matches.
func (n *Node) Close() {
	n.closeOnce.Do(func() {
		n.endLife()
		for _, step := range slices.Backward(n.closers) {
			step()
		}
		n.background.Wait()
		close(n.done)
	})
}
