//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/testcluster"
)

const (
	soakRows = 10
	// soakConfig shortens what outlasts a match, so that etcd reaches its steady state within a soak.
	soakConfig = "tuning: {api: {tokenLife: 30s, results: {retention: 30s}}}\n"
)

// soakTest keeps creating, playing and ending matches on three nodes, and shows what might leak.
func (b *bench) soakTest() error {
	return testcluster.Run(func(t testcluster.T) {
		cluster, pids := b.startCluster(t, testcluster.Options{Nodes: 3, Config: soakConfig})
		etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{cluster.Etcd.Endpoint()}})
		check(t, err)
		defer etcd.Close()

		const format = "%-8v %-8v %-8v %-13v %-9v %-11v %v\n"
		fmt.Printf("\nSoak on three nodes, summed: matches of 2 to 5 s, over UDP and WebSocket, with 10 commands a second\n"+format,
			"time", "matches", "players", "resident MiB", "live MiB", "goroutines", "etcd keys")
		var matches atomic.Int64
		row := func(label string) {
			keys, err := etcd.Get(context.Background(), "", clientv3.WithPrefix(), clientv3.WithCountOnly())
			check(t, err)
			live, values := liveMemory(t, cluster), scrape(t, cluster).values
			fmt.Printf(format, label, matches.Load(), values["rally_players"], fmt.Sprintf("%.1f", usageOf(pids...).resident/mib),
				fmt.Sprintf("%.1f", live/mib), values["go_goroutines"], keys.Count)
		}
		row("before")

		began := time.Now()
		waves, ctx := errgroup.WithContext(context.Background())
		for i, transport := range []client.Transport{client.UDP, client.WebSocket, client.UDP, client.UDP} {
			wave := load.Options{
				APIs: cluster.APIs(), HTTP: cluster.HTTP, Players: 32, MatchSize: matchSize,
				Duration: time.Duration(2+i) * time.Second, Transport: transport, CommandsHz: 10,
			}
			waves.Go(func() (err error) {
				for err == nil && ctx.Err() == nil && time.Since(began) < b.soak {
					report, runErr := load.Run(ctx, wave)
					matches.Add(int64(len(report.Matches)))
					err = cmp.Or(runErr, report.Err())
				}
				return err
			})
		}
		for i := 1; i <= soakRows && ctx.Err() == nil; i++ {
			due := b.soak * time.Duration(i) / soakRows
			select {
			case <-time.After(time.Until(began.Add(due))):
				row(due.String())
			case <-ctx.Done():
			}
		}
		check(t, waves.Wait())
		time.Sleep(warmUp)
		row("after")
	})
}
