//go:build unix

// Command complaint measures the two slow steps of following up a complaint: finding a player among the
// results that are kept, and showing a tick of a long replay.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/testcluster"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

func main() {
	results := flag.Int("results", 200_000, "results to search among, or 0 to skip that")
	play := flag.Duration("play", time.Minute, "how long bots play the match whose replay is read, or 0 to skip that")
	replays := flag.String("replays", "", "a `folder` in which to keep that replay, so that the next run need not play again")
	flag.Parse()
	err := testcluster.Run(func(t testcluster.T) {
		if *play > 0 {
			measureSeeks(t, *play, *replays)
		}
		if *results > 0 {
			measureSearches(t, *results)
		}
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "complaint:", err)
		os.Exit(1)
	}
}

func matchesOf(cluster *testcluster.Cluster) rallyv1connect.MatchServiceClient {
	return apiclient.New(cluster.API(), testcluster.APIKey).Matches
}

func must(t testcluster.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// timed runs a task so many times, and describes how long it took.
func timed(times int, target time.Duration, task func(i int)) string {
	took := make([]time.Duration, times)
	for i := range took {
		began := time.Now()
		task(i)
		took[i] = time.Since(began).Round(100 * time.Microsecond)
	}
	slices.Sort(took)
	verdict := "met"
	if took[times-1] >= target {
		verdict = "MISSED"
	}
	return fmt.Sprintf("p50 %v, max %v; target %v, %s", took[times/2], took[times-1], target, verdict)
}
