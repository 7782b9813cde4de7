package rally

import (
	"cmp"
	"context"
	"crypto/rand"
	"io/fs"
	"log/slog"
	"os"
	"sync"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/node"
	"github.com/rally/rally/internal/store/etcdembed"
)

// Config describes a node that runs inside this process. With only Games set, it is a cluster of
// one, on free loopback ports, with its own etcd and made-up keys.
type Config struct {
	// Games are what the node hosts, beside probe.
	Games []game.Definition
	// Name must be unique in the cluster. The default is made up.
	Name string

	// Etcd lists the endpoints of the cluster's etcd. With none, the node runs a private one,
	// whose data goes with it.
	Etcd []string
	// EtcdPrefix begins every key. The default is "/rally".
	EtcdPrefix string
	// ClusterKey and APIKey need 32 characters or more. They are required with Etcd.
	ClusterKey, APIKey string

	// API, UDP, WS and Peer are the addresses to listen on. Each defaults to a free loopback port.
	API, UDP, WS, Peer string
	// PublicUDP, a HOST:PORT, and PublicWS, a URL, are what clients are told. They default to the listeners.
	PublicUDP, PublicWS string
	// WebTransport is the address to serve that on, if any, with certificates that the nodes make.
	// PublicWebTransport, a URL, is what clients are told of it.
	WebTransport, PublicWebTransport string

	// ConfigFile is the YAML file of queues and tuning, if any.
	ConfigFile string
	// Web, if set, is the game's page, which is served on the WS port.
	Web fs.FS
	// Storage keeps parked matches and replays. It is a folder or an s3:// URL, as for --storage.
	Storage string
	// ReplayDir is where replays are recorded in place of Storage.
	ReplayDir string
	// Log takes the node's log. With nil, it is discarded.
	Log *slog.Logger
	// NoCrashMonitor leaves out the small process that names a match whose game kills this one. That
	// process is this program, started again and turned aside before main. It takes over
	// [runtime/debug.SetCrashOutput]. A node with a private etcd has none.
	NoCrashMonitor bool
}

// Node is a running node.
type Node struct {
	node     *node.Node
	apiKey   string
	stopEtcd func()
}

// Start returns once the node has joined its cluster. The context bounds only that wait.
// Telemetry follows the OTEL_* variables, as in `rally node`.
func Start(ctx context.Context, config Config) (*Node, error) {
	n := &Node{stopEtcd: func() {}}
	private := len(config.Etcd) == 0
	if private {
		endpoint, stop, err := privateEtcd()
		if err != nil {
			return nil, err
		}
		config.Etcd, config.NoCrashMonitor, n.stopEtcd = []string{endpoint}, true, stop
		config.ClusterKey = cmp.Or(config.ClusterKey, rand.Text()+rand.Text())
		config.APIKey = cmp.Or(config.APIKey, rand.Text()+rand.Text())
	}
	options := config.options()
	options.Ephemeral = private
	started, err := node.Start(ctx, options)
	if err != nil {
		n.stopEtcd()
		return nil, err
	}
	n.node, n.apiKey = started, config.APIKey
	return n, nil
}

func (c Config) options() node.Options {
	const freePort = "127.0.0.1:0"
	return node.Options{
		Name:      cmp.Or(c.Name, "node-"+rand.Text()[:6]),
		Config:    c.ConfigFile,
		Page:      c.Web,
		Storage:   c.Storage,
		ReplayDir: c.ReplayDir,
		NoMonitor: c.NoCrashMonitor,
		Network: node.Network{
			API: cmp.Or(c.API, freePort), UDP: cmp.Or(c.UDP, freePort), WS: cmp.Or(c.WS, freePort), Peer: cmp.Or(c.Peer, freePort),
			PublicUDP: c.PublicUDP, PublicWS: c.PublicWS,
			WebTransport: node.WebTransport{Address: c.WebTransport, Public: c.PublicWebTransport},
		},
		Etcd:  node.Etcd{Endpoints: c.Etcd, Prefix: cmp.Or(c.EtcdPrefix, "/rally")},
		Keys:  node.Keys{Cluster: c.ClusterKey, API: c.APIKey},
		Games: withProbe(c.Games),
		Log:   cmp.Or(c.Log, slog.New(slog.DiscardHandler)),
	}
}

func privateEtcd() (endpoint string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "rally-etcd-")
	if err != nil {
		return "", nil, err
	}
	etcd, err := etcdembed.Start(dir)
	if err != nil {
		_ = os.RemoveAll(dir)
		return "", nil, err
	}
	return etcd.Endpoint(), sync.OnceFunc(func() {
		etcd.Stop()
		_ = os.RemoveAll(dir)
	}), nil
}

// API is the URL of the control API.
func (n *Node) API() string { return n.node.APIURL() }

// APIKey is the key for the control API.
func (n *Node) APIKey() string { return n.apiKey }

// Drain moves the node's matches to other nodes, and then closes it. A match that cannot move
// parks if it may, unless etcd is private. Any other plays on until it ends, ctx ends or the drain's deadline passes.
func (n *Node) Drain(ctx context.Context) error {
	defer n.stopEtcd()
	return n.node.Drain(ctx)
}

// Done is closed once the node has stopped, which the API's DrainNode can also bring about.
func (n *Node) Done() <-chan struct{} { return n.node.Done() }

// Close stops the node at once. Its matches fail over, as after a crash. Closing twice is harmless.
func (n *Node) Close() {
	n.node.Close()
	n.stopEtcd()
}
