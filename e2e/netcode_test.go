//go:build unix

package e2e

import (
	"errors"
	"syscall"
	"testing"
	"time"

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
	cluster := testcluster.Start(b, testcluster.Options{})
	network := newBadNetwork(b, cluster, netsim.Profile{Delay: 50 * time.Millisecond, Jitter: 5 * time.Millisecond, Loss: 0.1})
	report := mustLoad(b, network.load(cluster, 20*time.Second))
	b.ReportMetric(100*float64(report.InputsMissed)/float64(report.InputsSent), "%missed")
	b.ReportMetric(report.EchoMS.P50, "echo-p50-ms")
	b.ReportMetric(report.EchoMS.P99, "echo-p99-ms")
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
