// Package dev runs a whole cluster on loopback from one process: an embedded etcd, node processes
// that are restarted when they die, and the arena page.
package dev

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rally/rally/internal/cli/dev/devfile"
	"github.com/rally/rally/internal/lab/freeport"
	"github.com/rally/rally/internal/node/web"
	"github.com/rally/rally/internal/store/etcdembed"
)

// playOffset puts the arena page beside the first node's four ports.
const playOffset = 8

// Options describes the cluster.
type Options struct {
	Nodes int
	// Port is the first of the preferred ports. Each node takes four, ten apart from the next node's.
	Port int
	// APIKey is made up if it is empty.
	APIKey string
	// ConfigFile defaults to one that holds DefaultConfig, and Storage to a temporary folder.
	ConfigFile, DefaultConfig, Storage, ReplayDir string
	// NodeArgs are added to every `rally node`.
	NodeArgs []string
	// NodeEnv is added to the environment of each.
	NodeEnv []string
	// ArenaBot plays one seat. Without it there is no arena page, and the play URL leads to the console.
	ArenaBot func(ctx context.Context, token string) error
	// NodeOutput takes the nodes' logs.
	NodeOutput io.Writer
	Log        *slog.Logger
}

// Run calls ready once every node serves, and returns when ctx has ended and every process is gone.
func Run(ctx context.Context, options Options, ready func(devfile.Cluster)) error {
	dir, err := os.MkdirTemp("", "rally-dev-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	etcd, err := etcdembed.Start(filepath.Join(dir, "etcd"))
	if err != nil {
		return err
	}
	defer etcd.Stop()
	c, err := newCluster(options, dir, etcd.Endpoint())
	if err != nil {
		return err
	}

	var running sync.WaitGroup
	defer running.Wait()
	defer c.stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := c.start(ctx); err != nil {
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	play, err := c.servePlay(ctx, &running)
	if err != nil {
		return err
	}
	for _, node := range c.nodes {
		running.Go(func() { node.supervise(ctx, options.Log) })
	}
	description := c.describe(play)
	if file, err := devfile.Write(description); err != nil {
		options.Log.Warn("other commands will need --api and RALLY_API_KEY to find this cluster", "error", err)
	} else {
		defer os.Remove(file)
	}
	ready(description)
	<-ctx.Done()
	return nil
}

type cluster struct {
	options Options
	nodes   []*node
}

func newCluster(options Options, dir, etcd string) (*cluster, error) {
	options.APIKey = cmp.Or(options.APIKey, newKey())
	if options.ConfigFile == "" {
		options.ConfigFile = filepath.Join(dir, "rally.yaml")
		if err := os.WriteFile(options.ConfigFile, []byte(options.DefaultConfig), 0o600); err != nil {
			return nil, err
		}
	}
	binary, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program, to run its nodes: %w", err)
	}
	env := append(inheritedEnv(), "RALLY_API_KEY="+options.APIKey, "RALLY_CLUSTER_KEY="+newKey())
	c := &cluster{options: options}
	for i := range options.Nodes {
		n := &node{name: fmt.Sprintf("node-%d", i+1), binary: binary, env: env, output: options.NodeOutput}
		n.args = []string{
			"node", "--name", n.name, "--etcd", etcd, "--config", options.ConfigFile, "--open-lobby",
			"--storage", cmp.Or(options.Storage, filepath.Join(dir, "storage")), "--replay-dir=" + options.ReplayDir,
		}
		for offset, flag := range []string{"--api", "--ws", "--udp", "--peer"} {
			address, err := c.address(10*i + offset)
			if err != nil {
				return nil, err
			}
			n.args = append(n.args, flag, address)
			n.api = cmp.Or(n.api, "http://"+address)
			if flag == "--ws" {
				n.players = address
			}
		}
		n.args, n.env = append(n.args, options.NodeArgs...), slices.Concat(n.env, options.NodeEnv)
		c.nodes = append(c.nodes, n)
	}
	return c, nil
}

func (c *cluster) address(offset int) (string, error) {
	if c.options.Port == 0 {
		return freeport.Address(0)
	}
	return freeport.Address(c.options.Port + offset)
}

func newKey() string { return strings.ToLower(rand.Text() + rand.Text()) }

// inheritedEnv leaves out what a shell may have set for another cluster.
func inheritedEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"ETCD", "PUBLIC_", "ADVERTISE_", "API", "CLUSTER_KEY", "WS_TLS_"}, func(prefix string) bool {
			return strings.HasPrefix(variable, "RALLY_"+prefix)
		})
	})
}

// start lets the first node go ahead, so that a mistake which stops them all is reported once.
func (c *cluster) start(ctx context.Context) error {
	for _, group := range [][]*node{c.nodes[:1], c.nodes[1:]} {
		for _, n := range group {
			if err := n.start(); err != nil {
				return err
			}
		}
		for _, n := range group {
			if err := n.waitReady(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cluster) stop() {
	for _, n := range c.nodes {
		n.kill()
	}
}

func (c *cluster) describe(play string) devfile.Cluster {
	description := devfile.Cluster{API: c.nodes[0].api, APIKey: c.options.APIKey, Play: play, Lobby: strings.TrimSuffix(play, "/"), Console: c.console()}
	for _, n := range c.nodes {
		description.Nodes = append(description.Nodes, devfile.Node{Name: n.name, PID: n.process.Load().Pid, API: n.api})
	}
	return description
}

func (c *cluster) console() string { return web.ConsoleURL(c.nodes[0].api, c.options.APIKey) }

// servePlay serves from this process, so that the page outlives any node that it kills.
func (c *cluster) servePlay(ctx context.Context, running *sync.WaitGroup) (url string, err error) {
	address, err := c.address(playOffset)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	handler := http.RedirectHandler(c.nodes[0].api+web.ConsolePath, http.StatusFound)
	if c.options.ArenaBot != nil {
		handler = web.Play(ctx, web.PlayConfig{Cluster: c, APIKey: c.options.APIKey, Queue: "arena", Seats: 4, Log: c.options.Log})
	}
	server := &http.Server{Handler: c.frontDoor(handler), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	running.Go(func() { _ = server.Serve(listener) })
	return "http://" + address + "/", nil
}

// APIs implements web.DevCluster.
func (c *cluster) APIs() []string {
	var urls []string
	for _, n := range c.nodes {
		if n.serves() {
			urls = append(urls, n.api)
		}
	}
	return urls
}

// RunBot implements web.DevCluster.
func (c *cluster) RunBot(ctx context.Context, token string) error {
	return c.options.ArenaBot(ctx, token)
}

// Kill implements web.DevCluster.
func (c *cluster) Kill(name string) error {
	for _, n := range c.nodes {
		if n.name == name {
			n.kill()
			return nil
		}
	}
	return fmt.Errorf("no node is called %q", name)
}
