//go:build unix

package testcluster

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/lab/freeport"
)

// Node is one `rally node` process. Its addresses stay the same across restarts.
type Node struct {
	Name string
	// API is a URL. The others are the HOST:PORT of its listeners.
	API, UDP, WS, Peer string
	// WebTransport is empty unless the cluster serves that.
	WebTransport string
	// Options may be changed before Restart, as for an upgrade.
	Options NodeOptions

	cluster              *Cluster
	routeArgs            []string
	logPath              string
	process              atomic.Pointer[child.Process]
	paused, cut, etcdCut atomic.Bool
}

// FreeAddress is a loopback HOST:PORT that is free for TCP and UDP.
func FreeAddress(t T) string {
	t.Helper()
	address, err := freeport.Address(0)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return address
}

func newNode(c *Cluster, options NodeOptions) *Node {
	n := &Node{
		Name: options.Name, Options: options, cluster: c,
		API: "http://" + FreeAddress(c.t), UDP: FreeAddress(c.t), WS: FreeAddress(c.t), Peer: FreeAddress(c.t),
		logPath:   filepath.Join(c.Dir, strconv.Itoa(len(c.Nodes))+".log"),
		routeArgs: []string{"--etcd", c.options.Etcd},
	}
	if c.options.WebTransport {
		n.WebTransport = FreeAddress(c.t)
	}
	if c.options.Cuttable {
		etcd, peer := FreeAddress(c.t), FreeAddress(c.t)
		n.proxyTCP(etcd, strings.TrimPrefix(c.options.Etcd, "http://"))
		n.proxyTCP(peer, n.Peer)
		n.proxyUDP(peer, n.Peer)
		n.routeArgs = []string{"--etcd", "http://" + etcd, "--advertise-peer", peer}
	}
	return n
}

func (n *Node) start() {
	c := n.cluster
	c.t.Helper()
	args := slices.Concat([]string{
		"node", "--name", n.Name, "--api", strings.TrimPrefix(n.API, "http://"), "--udp", n.UDP, "--ws", n.WS, "--peer", n.Peer,
	}, n.routeArgs, c.options.Args, n.Options.Args)
	if n.WebTransport != "" {
		args = append(args, "--webtransport", n.WebTransport)
	}
	prepared := command(c.binary(n.Options.Binary), cmp.Or(n.Options.Games, c.options.Games), args)
	prepared.Env = slices.Concat(prepared.Env,
		[]string{"RALLY_API_KEY=" + APIKey, "RALLY_CLUSTER_KEY=" + ClusterKey}, c.options.Env, n.Options.Env)
	log, err := os.OpenFile(n.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	c.must(err)
	defer log.Close()
	prepared.Stdout, prepared.Stderr = log, log
	process, err := child.Start(prepared)
	c.must(err)
	n.process.Store(process)
	n.paused.Store(false)
}

// WaitReady waits until /readyz says yes.
func (n *Node) WaitReady() {
	t := n.cluster.t
	t.Helper()
	Eventually(t, n.Name+" to be ready", func() bool {
		if !n.Running() {
			t.Fatalf("%s exited before it was ready: %v", n.Name, n.Wait())
		}
		status, _ := n.Get("/readyz")
		return status == http.StatusOK
	})
}

// PID is that of the latest process.
func (n *Node) PID() int { return n.process.Load().Pid }

// Running reports whether the process exists.
func (n *Node) Running() bool {
	process := n.process.Load()
	return process != nil && !process.Exited()
}

// Kill is kill -9. It returns once the process is gone.
func (n *Node) Kill() { n.process.Load().Stop() }

// Pause freezes the process.
func (n *Node) Pause() {
	n.paused.Store(true)
	n.signal(syscall.SIGSTOP)
}

// Resume lets a paused process go on.
func (n *Node) Resume() {
	n.signal(syscall.SIGCONT)
	n.paused.Store(false)
}

// Terminate sends SIGTERM, and does not wait.
func (n *Node) Terminate() { n.signal(syscall.SIGTERM) }

// Drain sends SIGTERM, and fails the test unless the process then exits with status 0.
func (n *Node) Drain() {
	n.cluster.t.Helper()
	n.Terminate()
	if err := n.Wait(); err != nil {
		n.cluster.t.Errorf("%s after SIGTERM: %v", n.Name, err)
	}
}

// Wait waits for the process to exit. The error is nil for status 0.
func (n *Node) Wait() error {
	n.cluster.t.Helper()
	Eventually(n.cluster.t, n.Name+" to exit", func() bool { return !n.Running() })
	return n.process.Load().Wait()
}

// Restart kills the process if it runs, starts another, and waits until that is ready.
func (n *Node) Restart() {
	n.cluster.t.Helper()
	n.Kill()
	n.start()
	n.WaitReady()
}

func (n *Node) signal(signal syscall.Signal) {
	if err := n.process.Load().Signal(signal); err != nil {
		n.cluster.t.Errorf("signal %s: %v", n.Name, err)
	}
}

// Log is all that the node's processes have printed.
func (n *Node) Log() string {
	log, _ := os.ReadFile(n.logPath)
	return string(log)
}

// Get fetches a path from the API port, with the key. The status is 0 if there is no reply.
func (n *Node) Get(path string) (status int, body string) { return n.request(http.MethodGet, path, "") }

func (n *Node) request(method, path, body string) (int, string) {
	return fetch(n.cluster.HTTP, method, n.API+path, body)
}

func fetch(client *http.Client, method, url, body string) (int, string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(reply)
}

// Metric sums the series of one name at /metrics whose line holds every given text, as in
// Metric("rally_drops_total", `reason="forged"`).
func (n *Node) Metric(name string, labels ...string) float64 {
	_, page := n.Get("/metrics")
	return sumOf(page, name, labels)
}

func sumOf(page, name string, labels []string) (sum float64) {
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		if !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			sum += value
		}
	}
	return sum
}
