//go:build unix

// Package testcluster runs a real etcd and real node processes on loopback, for tests and
// benchmarks, and breaks them on request. Nothing that it starts outlives the test.
package testcluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rally/rally/internal/store/etcdembed"
)

// The keys of every test cluster.
const (
	APIKey     = "test-api-key-0123456789abcdefghijklmnop"
	ClusterKey = "test-cluster-key-0123456789abcdefghijkl"
)

// Options describes a cluster. The zero value is three nodes with the default games.
type Options struct {
	// Nodes is how many to start. Zero means 3, and a negative number none.
	Nodes int
	// Args and Env are added to every node's, and override the defaults.
	Args, Env []string
	// Config is the text of the config file.
	Config string
	// Games is a name from Games.
	Games string
	// Binary replaces the default, for every node.
	Binary string
	// Etcd is the endpoint of an outside etcd, in place of the embedded one.
	Etcd string
	// Cuttable puts proxies between the nodes, and before etcd, so that Node.Cut works.
	Cuttable bool
	// WebTransport gives each node a listener for it.
	WebTransport bool
}

// NodeOptions adds to the cluster's Options for one node.
type NodeOptions struct {
	// Name defaults to node-1, node-2 and so on.
	Name      string
	Args, Env []string
	Games     string
	Binary    string
	// NoWait returns before the node is ready.
	NoWait bool
}

// Cluster is a running cluster.
type Cluster struct {
	// Nodes has every node that was added, running or not.
	Nodes []*Node
	// Etcd can be stopped and restarted. It is nil with an outside etcd.
	Etcd *etcdembed.Server
	// HTTP sends APIKey with each request.
	HTTP *http.Client
	// Dir is a folder that is removed with the cluster.
	Dir string

	t       T
	options Options
	mu      sync.Mutex // guards Nodes against the proxies
	// links has the proxied connections between nodes as its keys.
	links sync.Map
}

// Start returns once every node is ready and knows the others. If the test fails, the end of each
// node's log is shown. A data race in a node fails the test.
func Start(t T, options Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t, options: options, HTTP: &http.Client{Transport: withKey{&http.Transport{MaxIdleConnsPerHost: 128}}}}
	var err error
	c.Dir, err = os.MkdirTemp("", "rally-test-")
	c.must(err)
	t.Cleanup(c.close)
	if options.Etcd == "" {
		c.Etcd, err = etcdembed.Start(filepath.Join(c.Dir, "etcd"))
		c.must(err)
		c.options.Etcd = c.Etcd.Endpoint()
	}
	if options.Config != "" {
		path := filepath.Join(c.Dir, "rally.yaml")
		c.must(os.WriteFile(path, []byte(options.Config), 0o600))
		c.options.Args = append([]string{"--config", path}, options.Args...)
	}
	if options.Nodes == 0 {
		options.Nodes = 3
	}
	for range options.Nodes {
		c.Add(NodeOptions{NoWait: true})
	}
	c.WaitFormed()
	return c
}

// WaitFormed waits until every node is ready, and sees all the others.
func (c *Cluster) WaitFormed() {
	c.t.Helper()
	for _, node := range c.Nodes {
		node.WaitReady()
	}
	for _, node := range c.Nodes {
		Eventually(c.t, node.Name+" to see every node", func() bool { return len(node.Members()) >= len(c.Nodes) })
	}
}

// Add starts one more node.
func (c *Cluster) Add(options NodeOptions) *Node {
	c.t.Helper()
	if options.Name == "" {
		options.Name = fmt.Sprintf("node-%d", len(c.Nodes)+1)
	}
	node := newNode(c, options)
	c.mu.Lock()
	c.Nodes = append(c.Nodes, node)
	c.mu.Unlock()
	node.start()
	if !options.NoWait {
		node.WaitReady()
	}
	return node
}

// Node finds a node by the name that the API shows.
func (c *Cluster) Node(name string) *Node {
	c.t.Helper()
	i := slices.IndexFunc(c.Nodes, func(node *Node) bool { return node.Name == name })
	if i < 0 {
		c.t.Fatalf("no node is called %q", name)
	}
	return c.Nodes[i]
}

// APIs lists the API URLs of the nodes that are running, and neither paused nor cut off.
func (c *Cluster) APIs() []string {
	var urls []string
	for _, node := range c.Nodes {
		if node.Running() && !node.paused.Load() && !node.cut.Load() {
			urls = append(urls, node.API)
		}
	}
	return urls
}

// API is the first of APIs.
func (c *Cluster) API() string {
	c.t.Helper()
	urls := c.APIs()
	if len(urls) == 0 {
		c.t.Fatalf("no node is running")
	}
	return urls[0]
}

// Command prepares a run of the CLI, such as `rally load`, that finds this cluster by its variables.
func (c *Cluster) Command(args ...string) *exec.Cmd {
	c.t.Helper()
	return c.CommandOf(c.binary(""), args...)
}

// CommandOf is Command for another program, such as another release's CLI.
func (c *Cluster) CommandOf(binary string, args ...string) *exec.Cmd {
	prepared := command(binary, c.options.Games, args)
	prepared.Env = append(prepared.Env, "RALLY_API="+strings.Join(c.APIs(), ","), "RALLY_API_KEY="+APIKey)
	return prepared
}

func (c *Cluster) binary(own string) string {
	for _, chosen := range []string{own, c.options.Binary} {
		if chosen != "" {
			return chosen
		}
	}
	return Binary(c.t)
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v", err)
	}
}

func (c *Cluster) close() {
	for _, node := range c.Nodes {
		if node.Running() {
			node.Kill()
		}
	}
	for _, node := range c.Nodes {
		if _, race, found := strings.Cut(node.Log(), "WARNING: DATA RACE"); found {
			c.t.Errorf("data race in %s:%s", node.Name, race[:min(len(race), 6000)])
		}
	}
	if c.t.Failed() {
		for _, node := range c.Nodes {
			log := node.Log()
			c.t.Logf("log of %s:\n%s", node.Name, log[max(len(log)-8000, 0):])
		}
	}
	c.HTTP.CloseIdleConnections()
	if c.Etcd != nil {
		c.Etcd.Stop()
	}
	_ = os.RemoveAll(c.Dir)
}

type withKey struct{ *http.Transport }

func (w withKey) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Authorization") == "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+APIKey)
	}
	return w.Transport.RoundTrip(request)
}

type listedNode struct {
	Name    string
	Matches int
}

// listed is this node's own view of the cluster. It is empty if the call fails.
func (n *Node) listed() []listedNode {
	_, body := n.request(http.MethodPost, "/rally.v1.ClusterService/ListNodes", "{}")
	var reply struct{ Nodes []listedNode }
	if json.Unmarshal([]byte(body), &reply) != nil {
		return nil
	}
	return reply.Nodes
}

// Members names the nodes that this one lists. It is empty if the call fails.
func (n *Node) Members() []string {
	var names []string
	for _, node := range n.listed() {
		names = append(names, node.Name)
	}
	return names
}

// SeesEmpty reports whether this node has learned that other owns no match.
func (n *Node) SeesEmpty(other *Node) bool {
	return slices.Contains(n.listed(), listedNode{Name: other.Name})
}
