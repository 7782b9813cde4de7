//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/swarm"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/testcluster"
)

// Each of these is one run of bots on real sockets: go test ./e2e -run - -bench Netcode

func mustLoad(b *testing.B, options load.Options) load.Report {
	b.Helper()
	report, err := load.Run(b.Context(), options)
	if err := errors.Join(err, report.Err()); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(report.Resumes), "resumes")
	return report
}

func BenchmarkNetcodeUnderLoss(b *testing.B) {
	underLoss(b, 0.1, reportEchoes)
}

// BenchmarkNetcodeManyEvents sends each bot 720 events a second, which with their repeats fill QUIC's window.
func BenchmarkNetcodeManyEvents(b *testing.B) {
	underLoss(b, 0.1, func(b *testing.B, options load.Options) {
		options.Players, options.MatchSize, options.CommandsHz, options.Duration = 12, 12, 60, 10*time.Second
		reportEchoes(b, options)
	})
}

func reportEchoes(b *testing.B, options load.Options) {
	report := mustLoad(b, options)
	b.ReportMetric(100*float64(report.InputsMissed)/float64(report.InputsSent), "%missed")
	b.ReportMetric(report.EchoMS.P50, "echo-p50-ms")
	b.ReportMetric(report.EchoMS.P99, "echo-p99-ms")
	b.ReportMetric(float64(report.BytesDown)/report.Seconds/float64(options.Players)/1024, "KiB/bot/s")
}

// BenchmarkNetcodeLargeViews shows where QUIC's congestion control, which takes loss for congestion, comes before the byte budget.
func BenchmarkNetcodeLargeViews(b *testing.B) {
	for _, c := range []struct {
		inView int
		loss   float64
	}{{200, 0.1}, {1000, 0.1}, {1000, 0.02}} {
		b.Run(fmt.Sprintf("%d at %v", c.inView, c.loss), func(b *testing.B) {
			underLoss(b, c.loss, func(b *testing.B, options load.Options) {
				options.Game, options.Games, options.Players, options.SnapshotHz = swarm.Game.Name, []game.Definition{swarm.Game}, 4, 0
				options.Duration, options.CommandsHz = 10*time.Second, 0
				options.Params, _ = structpb.NewStruct(map[string]any{"entities": 2000, "moving": 2000, "inView": c.inView})
				report := mustLoad(b, options)
				botSeconds := report.Seconds * float64(options.Players)
				b.ReportMetric(float64(report.BytesDown)/botSeconds/1024, "KiB/bot/s")
				b.ReportMetric(float64(report.Snapshots)/botSeconds, "snapshots/bot/s")
				b.ReportMetric(report.SnapshotGapMS.P99, "gap-p99-ms")
				b.ReportMetric(100*float64(report.InputsMissed)/float64(report.InputsSent), "%missed")
			})
		})
	}
}

// underLoss measures each transport that has datagrams, at 50 ms each way.
func underLoss(b *testing.B, loss float64, measure func(*testing.B, load.Options)) {
	for _, transport := range []client.Transport{client.UDP, client.WebTransport} {
		b.Run(transport.String(), func(b *testing.B) {
			cluster := testcluster.Start(b, testcluster.Options{WebTransport: true})
			network := newBadNetwork(b, cluster, netsim.Profile{Delay: 50 * time.Millisecond, Jitter: 5 * time.Millisecond, Loss: loss})
			options := network.load(cluster, 20*time.Second)
			options.Transport = transport
			measure(b, options)
		})
	}
}

func BenchmarkNetcodeAfterAnOutage(b *testing.B) {
	cluster := testcluster.Start(b, testcluster.Options{})
	network := newBadNetwork(b, cluster, netsim.Profile{Delay: 50 * time.Millisecond, Jitter: 5 * time.Millisecond})
	options := network.load(cluster, outageLength+4*time.Second)
	options.OnJoined = func([]string) { time.AfterFunc(time.Second, network.outage) }
	report := mustLoad(b, options)
	// The slowest bot's first snapshot, and the echo of the oldest command, from the link's return.
	b.ReportMetric(report.SnapshotGapMS.Max-float64(outageLength.Milliseconds()), "snapshot-back-ms")
	b.ReportMetric(report.EchoMS.Max-float64(outageLength.Milliseconds()), "echo-back-ms")
}

// BenchmarkNetcodeClientCost reports this process's CPU time, which is the bots' alone.
func BenchmarkNetcodeClientCost(b *testing.B) {
	cluster := testcluster.Start(b, testcluster.Options{Nodes: 1})
	// Few enough that they and their node fit on two cores.
	const bots = 500
	var before, after syscall.Rusage
	var played time.Duration
	report := mustLoad(b, load.Options{
		APIs: cluster.APIs(), APIKey: testcluster.APIKey, Players: bots, MatchSize: 4, Duration: 8 * time.Second, SnapshotHz: 60,
		OnJoined: func([]string) { _ = syscall.Getrusage(syscall.RUSAGE_SELF, &before) },
		OnProgress: func(p load.Progress) {
			played, _ = p.Played, syscall.Getrusage(syscall.RUSAGE_SELF, &after)
		},
	})
	b.ReportMetric(float64(after.Utime.Nano()-before.Utime.Nano())/1e3/played.Seconds()/bots, "user-µs/bot/s")
	b.ReportMetric(float64(after.Stime.Nano()-before.Stime.Nano())/1e3/played.Seconds()/bots, "system-µs/bot/s")
	b.ReportMetric(float64(report.Snapshots)/report.Seconds/bots, "snapshots/bot/s")
	b.ReportMetric(float64(report.InputsSent)/report.Seconds/bots, "inputs/bot/s")
}
