//go:build unix

// Failover measures what players see when a node is drained, killed or frozen, and when etcd is down.
//
// Each fault gets a fresh cluster of three node processes under probe bots. The command fails if a
// promise is broken. A missed target is shown in the table.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/testcluster"
)

// calm is the play before and after each fault.
const calm = 2 * time.Second

type fault struct {
	name string
	// target is the longest snapshot gap allowed. Zero means that no client may resume.
	target time.Duration
	inject func(testcluster.T, *testcluster.Cluster)
}

var faults = []fault{
	{"none", 0, func(testcluster.T, *testcluster.Cluster) {}},
	{"sigterm", 150 * time.Millisecond, func(_ testcluster.T, c *testcluster.Cluster) { c.Nodes[0].Drain() }},
	{"rolling", 150 * time.Millisecond, func(_ testcluster.T, c *testcluster.Cluster) {
		for _, node := range c.Nodes {
			node.Drain()
			node.Restart()
		}
	}},
	{"kill", 150 * time.Millisecond, func(_ testcluster.T, c *testcluster.Cluster) { c.Nodes[0].Kill() }},
	{"freeze", 600 * time.Millisecond, func(_ testcluster.T, c *testcluster.Cluster) {
		c.Nodes[0].Pause()
		time.Sleep(8 * time.Second)
		c.Nodes[0].Resume()
	}},
	{"etcd", 0, func(t testcluster.T, c *testcluster.Cluster) {
		c.Etcd.Stop()
		time.Sleep(10 * time.Second)
		if err := c.Etcd.Restart(); err != nil {
			t.Fatalf("restart etcd: %v", err)
		}
	}},
}

func main() {
	testcluster.Main(probe.Game)
	players := flag.Int("players", 200, "number of bots")
	only := flag.String("faults", "", "faults to run, separated by commas (default all)")
	webSocket := flag.Bool("ws", false, "play over WebSocket, not UDP")
	flag.Parse()
	options := load.Options{Players: *players, MatchSize: 4, CommandsHz: 10, Transport: client.UDP, Duration: time.Hour}
	if *webSocket {
		options.Transport = client.WebSocket
	}
	wanted := func(name string) bool { return *only == "" || strings.Contains(","+*only+",", ","+name+",") }
	if *largeSaves {
		os.Exit(measureSaves(options.Transport, wanted))
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\tlongest gap\ttarget\techo p99\tresumes\tcommands\tlost\trepeated\treordered\tfailed bots")
	status := 0
	for _, f := range faults {
		if !wanted(f.name) {
			continue
		}
		var r load.Report
		if err := testcluster.Run(func(t testcluster.T) { r = measure(t, f, options) }); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", f.name, err)
			status = 1
		}
		fmt.Fprintf(table, "%s\t%.0f ms\t%s\t%.0f ms\t%d\t%d\t%d\t%d\t%d\t%d\n",
			f.name, r.SnapshotGapMS.Max, f.verdict(r), r.EchoMS.P99, r.Resumes, r.CommandsSent, r.Lost, r.Duplicated, r.Reordered, r.Failed)
	}
	if table.Flush() != nil {
		status = 1
	}
	os.Exit(status)
}

func (f fault) verdict(r load.Report) string {
	target, met := f.target.String(), r.SnapshotGapMS.Max <= float64(f.target.Milliseconds())
	if f.target == 0 {
		target, met = "no resume", r.Resumes == 0
	}
	if met && r.Snapshots > 0 {
		return target + ", met"
	}
	return target + ", MISSED"
}

func measure(t testcluster.T, f fault, options load.Options) load.Report {
	c := testcluster.Start(t, testcluster.Options{})
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	joined, done := make(chan struct{}), make(chan struct{})
	options.APIs, options.HTTP, options.OnJoined = c.APIs(), c.HTTP, func([]string) { close(joined) }
	var report load.Report
	var err error
	go func() {
		defer close(done)
		report, err = load.Run(ctx, options)
	}()
	select {
	case <-joined:
		time.Sleep(calm)
		f.inject(t, c)
		time.Sleep(calm)
		stop()
	case <-done:
	}
	if <-done; err == nil {
		err = report.Err()
	}
	if err != nil {
		t.Errorf("%v", err)
	}
	return report
}
