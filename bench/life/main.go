//go:build linux

// Life measures what sleeping and parked matches cost, and how quickly they answer.
//
// Each section gets a fresh cluster of three node processes. A missed target is shown in the table.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rally/rally/internal/testcluster"
)

var (
	only    = flag.String("sections", "idle,connected,parked", "sections to run, separated by commas")
	parked  = flag.Int("parked", 100_000, "number of parked matches")
	played  = flag.Int("played", 6000, "how many of those the nodes create and park; the rest are copies, which need etcd as the storage")
	span    = flag.Duration("span", 10*time.Second, "how long CPU is measured for")
	storage = flag.String("storage", "", "the nodes' --storage in the parked section (default etcd)")
	profile = flag.String("profile", "", "folder for the first node's CPU profiles, which add to its CPU")
)

var table = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)

func main() {
	testcluster.Main(room)
	flag.Parse()
	fmt.Fprintln(table, "measure\tresult\ttarget")
	status := 0
	for _, section := range []struct {
		name string
		run  func(testcluster.T)
	}{{"idle", measureIdle}, {"connected", measureConnected}, {"parked", measureParked}} {
		if !slices.Contains(strings.Split(*only, ","), section.name) {
			continue
		}
		if err := testcluster.Run(section.run); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", section.name, err)
			status = 1
		}
	}
	if table.Flush() != nil {
		status = 1
	}
	os.Exit(status)
}

func show(measure, result string) { fmt.Fprintf(table, "%s\t%s\t\n", measure, result) }

func judge(measure, result, target string, met bool) {
	fmt.Fprintf(table, "%s\t%s\t%s, %s\n", measure, result, target, map[bool]string{true: "met", false: "MISSED"}[met])
}

func judgeTimes(measure string, times []time.Duration, target time.Duration) {
	slices.Sort(times)
	p50, p99 := times[len(times)/2], times[len(times)*99/100]
	judge(measure, fmt.Sprintf("p50 %.1f ms, p99 %.1f ms, of %d", p50.Seconds()*1000, p99.Seconds()*1000, len(times)), "p99 under "+target.String(), p99 < target)
}

func percent(share float64) string { return fmt.Sprintf("%.2f%% of a core", share*100) }
