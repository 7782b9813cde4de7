//go:build unix

// Command api measures the allocator and the matchmaker, on three node processes and an etcd.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rally/rally/internal/testcluster"
)

const config = `queues:
  duel: {game: probe, teams: 2, teamSize: 1}
`

func main() {
	rate := flag.Int("rate", 200, "CreateMatch calls a second")
	duration := flag.Duration("duration", 10*time.Second, "how long to make them for")
	life := flag.Duration("life", time.Second, "how long each match runs before EndMatch")
	pairs := flag.Int("pairs", 100, "pairs of tickets, one after another")
	passesOnly := flag.Bool("passes-only", false, "start no cluster")
	flag.Parse()
	if *rate < 1 || *pairs < 1 || *duration < time.Second {
		fmt.Fprintln(os.Stderr, "api: -rate and -pairs must be at least 1, and -duration at least 1s")
		os.Exit(2)
	}

	measurePasses()
	if *passesOnly {
		return
	}
	if err := testcluster.Run(func(t testcluster.T) {
		cluster := testcluster.Start(t, testcluster.Options{Config: config})
		measureTickets(t, cluster, *pairs)
		measureCreates(cluster, *rate, *duration, *life)
	}); err != nil {
		fmt.Fprintln(os.Stderr, "api:", err)
		os.Exit(1)
	}
}

func quantile(samples []time.Duration, q float64) time.Duration {
	if len(samples) == 0 {
		return 0
	}
	slices.Sort(samples)
	return samples[min(int(q*float64(len(samples))), len(samples)-1)].Round(10 * time.Microsecond)
}

func spread(samples []time.Duration) string {
	return fmt.Sprintf("p50 %v, p99 %v, max %v", quantile(samples, 0.5), quantile(samples, 0.99), quantile(samples, 1))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
