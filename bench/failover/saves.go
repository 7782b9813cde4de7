//go:build unix

package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

var largeSaves = flag.Bool("saves", false, "measure matches with large saves, and nothing else")

// steady is how long traffic is measured. It spans several checkpoints of every match.
const steady = 10 * time.Second

// The largest ballast leaves room for the probe's own save.
const megabyte, largest = 1 << 20, game.MaxSave - 1024

func laden(size int, churn bool) string {
	ballast := testcluster.Ballast{Size: size, Churn: churn}
	return testcluster.Games(fmt.Sprint(ballast), ballast.On(probe.Game))
}

// savesCase is a cluster on 1 Gbit/s links whose matches have one player and a large save each.
type savesCase struct {
	name, games string
	matches     int
	// crowded puts every match on the node that fails, with one other to take them all.
	crowded bool
	fault   func(*testcluster.Node)
	// The targets: bytes a second for a match, and the longest gap. Zero is none.
	traffic float64
	gap     time.Duration
}

var savesCases = []savesCase{
	{"kill-small", laden(1, false), 120, false, (*testcluster.Node).Kill, 0, 0},
	{"kill", laden(megabyte, false), 120, false, (*testcluster.Node).Kill, 50e3, 500 * time.Millisecond},
	{"kill-all", laden(megabyte, false), 120, true, (*testcluster.Node).Kill, 50e3, 500 * time.Millisecond},
	{"kill-churn", laden(megabyte, true), 120, false, (*testcluster.Node).Kill, 0, 0},
	{"drain", laden(largest, false), 48, false, (*testcluster.Node).Drain, 0, 0},
	{"drain-churn", laden(largest, true), 48, false, (*testcluster.Node).Drain, 0, 0},
}

type savesResult struct {
	load.Report
	// These are bytes and CPU seconds, for a second of one match before the fault.
	traffic, cpu float64
	// exposed lasts from the fault until every match has a standby again.
	exposed time.Duration
}

// measureSaves prints a table of the cases that are wanted, and returns the exit status.
func measureSaves(transport client.Transport, wanted func(name string) bool) (status int) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\tmatches\tCPU a match\ttraffic a match\tlongest gap\tall protected after\techo p99\tcommands\tlost\trepeated\treordered\tfailed bots")
	for _, c := range savesCases {
		if !wanted(c.name) {
			continue
		}
		var r savesResult
		if err := testcluster.Run(func(t testcluster.T) { r = c.measure(t, transport) }); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", c.name, err)
			status = 1
		}
		fmt.Fprintf(table, "%s\t%d\t%.1f ms/s\t%s\t%s\t%.1f s\t%.0f ms\t%d\t%d\t%d\t%d\t%d\n", c.name, c.matches, r.cpu*1e3,
			against(r.traffic/1e3, c.traffic/1e3, "KB/s"), against(r.SnapshotGapMS.Max, float64(c.gap.Milliseconds()), "ms"),
			r.exposed.Seconds(), r.EchoMS.P99, r.CommandsSent, r.Lost, r.Duplicated, r.Reordered, r.Failed)
	}
	if table.Flush() != nil {
		status = 1
	}
	return status
}

func against(value, target float64, unit string) string {
	switch {
	case target == 0:
		return fmt.Sprintf("%.0f %s", value, unit)
	case value > 0 && value <= target:
		return fmt.Sprintf("%.0f %s (%.0f, met)", value, unit, target)
	default:
		return fmt.Sprintf("%.0f %s (%.0f, MISSED)", value, unit, target)
	}
}

func (s savesCase) measure(t testcluster.T, transport client.Transport) (r savesResult) {
	options := testcluster.Options{Games: s.games}
	if s.crowded {
		options.Nodes, options.Args = 2, []string{"--no-rebalance"}
	}
	c, links := testcluster.StartLinked(t, options, testcluster.Gigabit)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	joined, done := make(chan struct{}), make(chan struct{})
	var err error
	go func() {
		defer close(done)
		r.Report, err = load.Run(ctx, load.Options{
			APIs: c.APIs(), HTTP: c.HTTP, Players: s.matches, MatchSize: 1, CommandsHz: 10, Transport: transport,
			Duration: time.Hour, OnJoined: func([]string) { close(joined) },
		})
	}()
	select {
	case <-joined:
		if s.crowded {
			c.Nodes[1].Drain()
			c.Nodes[1].Restart()
		}
		s.awaitStandbys(t, c)
		carried, cpu := links.Carried(), cpuSeconds(c)
		time.Sleep(steady)
		r.traffic = float64(links.Carried()-carried) / steady.Seconds() / float64(s.matches)
		r.cpu = (cpuSeconds(c) - cpu) / steady.Seconds() / float64(s.matches)
		began := time.Now()
		s.fault(c.Nodes[0])
		if s.crowded {
			c.Nodes[0].Restart()
		}
		s.awaitStandbys(t, c)
		r.exposed = time.Since(began)
		time.Sleep(calm)
		stop()
	case <-done:
	}
	if <-done; err == nil {
		err = r.Err()
	}
	if err != nil {
		t.Errorf("%v", err)
	}
	return r
}

func cpuSeconds(c *testcluster.Cluster) (sum float64) {
	for _, node := range c.Nodes {
		sum += node.Metric("process_cpu_seconds_total")
	}
	return sum
}

// awaitStandbys waits until each match has an owner and a standby that are running.
func (s savesCase) awaitStandbys(t testcluster.T, c *testcluster.Cluster) {
	up := func(name string) bool {
		return slices.ContainsFunc(c.Nodes, func(n *testcluster.Node) bool { return n.Name == name && n.Running() })
	}
	api := rallyv1connect.NewMatchServiceClient(c.HTTP, c.Nodes[len(c.Nodes)-1].API)
	testcluster.Eventually(t, "every match to have a standby", func() bool {
		time.Sleep(100 * time.Millisecond)
		list, err := api.ListMatches(context.Background(), connect.NewRequest(&rallyv1.ListMatchesRequest{PageSize: int32(s.matches)}))
		return err == nil && !slices.ContainsFunc(list.Msg.GetMatches(), func(m *rallyv1.Match) bool { return !up(m.GetNode()) || !up(m.GetStandby()) })
	})
}
