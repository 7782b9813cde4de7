// Package dev runs a whole cluster on loopback from one process: an embedded etcd, node processes
// that are restarted when they die, and the arena page.
package dev

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/cli/dev/devfile"
	"github.com/rally/rally/internal/cli/dev/source"
	"github.com/rally/rally/internal/lab/freeport"
	"github.com/rally/rally/internal/node/web"
	"github.com/rally/rally/internal/store/etcdembed"
)

// playOffset puts the arena page beside the first node's five ports.
const playOffset = 8

// Options describes the cluster.
type Options struct {
	Nodes int
	// Port is the first of the preferred ports. Each node takes five, ten apart from the next node's.
	Port int
	// APIKey is made up if it is empty.
	APIKey string
	// Without a ConfigFile each game has a queue. Storage defaults to a temporary folder.
	ConfigFile, Storage, ReplayDir string
	// Web is the folder of the studio's page, and Page is served if there is none.
	Web  string
	Page fs.FS
	// Watch, if set, is built again whenever it changes. JustBuilt tells that this binary is up to date.
	Watch     *source.Program
	JustBuilt bool
	// Beside is a command of the newest build to keep running. The nodes' APIs are added to it.
	Beside []string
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
	c := newCluster(options, dir, etcd.Endpoint())
	watching := &watcher{cluster: c, program: options.Watch}

	var running sync.WaitGroup
	defer c.stop()
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := c.begin(ctx, watching); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	play, err := c.servePlay(ctx, &running)
	if err != nil {
		return err
	}
	c.supervise(ctx)
	description := c.describe(play)
	if file, err := devfile.Write(description); err != nil {
		options.Log.Warn("other commands will need --api and RALLY_API_KEY to find this cluster", "error", err)
	} else {
		defer os.Remove(file)
	}
	ready(description)
	if options.Watch != nil {
		running.Go(func() { watching.run(ctx) })
	}
	if options.Watch != nil && options.Web != "" {
		running.Go(func() { c.watchPage(ctx) })
	}
	if options.Beside != nil {
		running.Go(func() { c.keepRunning(ctx, options.Beside) })
	}
	<-ctx.Done()
	return nil
}

type cluster struct {
	options   Options
	dir, etcd string
	// env is that of every node and command.
	env   []string
	nodes []*node
	// spare has the matches while the nodes restart on a new release.
	spare   atomic.Pointer[node]
	release atomic.Pointer[release]
	board   *board
	// stopSupervising returns once no node will be restarted.
	stopSupervising func()
}

func newCluster(options Options, dir, etcd string) *cluster {
	options.APIKey = cmp.Or(options.APIKey, newKey())
	keys := []string{"RALLY_API_KEY=" + options.APIKey, "RALLY_CLUSTER_KEY=" + newKey()}
	return &cluster{
		options: options, dir: dir, etcd: etcd, env: slices.Concat(inheritedEnv(), keys, options.NodeEnv),
		board: newBoard(), stopSupervising: func() {},
	}
}

// begin starts the nodes on the first release.
func (c *cluster) begin(ctx context.Context, watching *watcher) error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find this program, to run its nodes: %w", err)
	}
	first := &release{binary: self, config: c.options.ConfigFile}
	if watching.program != nil {
		if first, err = watching.first(ctx, self); err != nil {
			return err
		}
	}
	c.release.Store(first)
	c.board.update(func(s *status) { s.Build, s.Page = first.number, rand.Text() })
	for i := range c.options.Nodes {
		n, err := c.newNode(fmt.Sprintf("node-%d", i+1), first, func(offset int) int { return c.port(10*i + offset) })
		if err != nil {
			return err
		}
		c.nodes = append(c.nodes, n)
	}
	defer first.proven.Store(true)
	return c.start(ctx, c.nodes)
}

// newNode asks port for each of the five that it would prefer.
func (c *cluster) newNode(name string, r *release, port func(offset int) int) (*node, error) {
	n := &node{name: name, release: r, env: c.env, output: io.MultiWriter(c.board, c.options.NodeOutput)}
	for offset, flag := range []string{"--api", "--ws", "--udp", "--peer", "--webtransport"} {
		address, err := freeport.Address(port(offset))
		if err != nil {
			return nil, err
		}
		n.addresses = append(n.addresses, flag, address)
		n.api = cmp.Or(n.api, "http://"+address)
		if flag == "--ws" {
			n.players = address
		}
	}
	n.args = slices.Concat([]string{
		"--name", name, "--etcd", c.etcd, "--open-lobby",
		"--storage", cmp.Or(c.options.Storage, filepath.Join(c.dir, "storage")), "--replay-dir=" + c.options.ReplayDir,
	}, n.addresses, c.options.NodeArgs)
	return n, nil
}

// port is 0 for any.
func (c *cluster) port(offset int) int {
	if c.options.Port == 0 {
		return 0
	}
	return c.options.Port + offset
}

func (c *cluster) everyNode() []*node {
	if spare := c.spare.Load(); spare != nil {
		return append(slices.Clone(c.nodes), spare)
	}
	return c.nodes
}

func (c *cluster) supervise(ctx context.Context) {
	var supervisors sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	for _, n := range c.nodes {
		supervisors.Go(func() { n.supervise(ctx, c.options.Log) })
	}
	c.stopSupervising = func() {
		cancel()
		supervisors.Wait()
	}
}

func newKey() string { return strings.ToLower(rand.Text() + rand.Text()) }

// inheritedEnv leaves out what a shell may have set for another cluster.
func inheritedEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"ETCD", "WEB=", "PUBLIC_", "ADVERTISE_", "API", "CLUSTER_KEY", "WS_TLS_", "WEBTRANSPORT_TLS_"}, func(prefix string) bool {
			return strings.HasPrefix(variable, "RALLY_"+prefix)
		})
	})
}

// start lets the first node go ahead, so that a mistake which stops them all is reported once.
func (c *cluster) start(ctx context.Context, nodes []*node) error {
	for _, group := range [][]*node{nodes[:1], nodes[1:]} {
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
	c.stopSupervising()
	for _, n := range c.everyNode() {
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
	address, err := freeport.Address(c.port(playOffset))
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
	for _, n := range c.everyNode() {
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
