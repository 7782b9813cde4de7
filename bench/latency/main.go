// Command latency compares the one-way delay of reliable messages on Rally, kcp-go and quic-go.
//
// Each end sends one 64-byte message every 1/60 s, encrypted, over the same simulated link: 50 ms
// one way with 5 ms of jitter, and several kinds of loss. All cases run side by side in real time,
// since kcp-go's scheduler spins on a virtual clock. So each figure includes
// the lateness of this machine's timers. `go test -v` gives Rally's in virtual time, without it.
package main

import (
	"flag"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rally/rally/internal/lab/netsim"
)

type condition struct {
	name        string
	loss, burst float64
	// Rally's targets.
	p99   time.Duration
	bytes float64
}

var conditions = []condition{
	{"clean", 0, 0, 56 * time.Millisecond, 170},
	{"10% loss", 0.1, 0, 90 * time.Millisecond, 600},
	{"20% loss", 0.2, 0, 110 * time.Millisecond, 600},
	{"10% loss in bursts of 3", 0.1, 3, 190 * time.Millisecond, 600},
}

func (c condition) profile() netsim.Profile {
	return netsim.Profile{Delay: 50 * time.Millisecond, Jitter: 5 * time.Millisecond, Loss: c.loss, Burst: c.burst}
}

type contender struct {
	name    string
	connect connector
}

var contenders = []contender{
	{"rally", connectRally},
	{"kcp-go fastest", connectKCP(0, 0)},
	{"kcp-go FEC 2+1", connectKCP(2, 1)},
	{"kcp-go FEC 10+3", connectKCP(10, 3)},
	{"quic-go stream", connectQUIC},
}

func main() {
	duration := flag.Duration("duration", time.Minute, "how long to measure, after a warm-up of 5 s")
	links := flag.Int("links", 2, "links measured for each row")
	seed := flag.Uint64("seed", 1, "seed of the first link's faults")
	flag.Parse()
	if err := run(*duration, *links, *seed); err != nil {
		fmt.Fprintln(os.Stderr, "latency:", err)
		os.Exit(1)
	}
}

func run(duration time.Duration, links int, seed uint64) error {
	if duration < time.Second || links < 1 {
		return fmt.Errorf("need a duration of 1s or more and at least 1 link, not %v and %d", duration, links)
	}
	rows := make([]tally, len(conditions)*len(contenders))
	var group errgroup.Group
	for row := range rows {
		condition, contender := conditions[row/len(contenders)], contenders[row%len(contenders)]
		for i := range links {
			group.Go(func() error {
				// Links tick at different moments, so that they do not wait on each other for a core.
				time.Sleep(period * time.Duration(row*links+i) / time.Duration(len(rows)*links))
				if err := measure(contender.connect, condition.profile(), seed+uint64(i), duration, &rows[row]); err != nil {
					return fmt.Errorf("%s, %s: %w", contender.name, condition.name, err)
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return report(rows)
}

func report(rows []tally) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "link\ttransport\tmessages\tp50 ms\tp99 ms\tp99.9 ms\twire bytes\ttarget")
	for i := range rows {
		row, condition, verdict := &rows[i], conditions[i/len(contenders)], ""
		if i%len(contenders) == 0 {
			verdict = "met"
			if !condition.metBy(row) {
				verdict = "MISSED"
			}
			verdict += fmt.Sprintf(" (%v, %.0f bytes)", condition.p99, condition.bytes)
		}
		ms := func(q float64) float64 { return row.quantile(q).Seconds() * 1000 }
		fmt.Fprintf(table, "%s\t%s\t%d\t%.1f\t%.1f\t%.1f\t%.0f\t%s\n", condition.name, contenders[i%len(contenders)].name,
			len(row.delays), ms(0.5), ms(0.99), ms(0.999), row.bytesPerMessage(), verdict)
	}
	return table.Flush()
}

func (c condition) metBy(row *tally) bool {
	return row.quantile(0.99) <= c.p99 && row.bytesPerMessage() <= c.bytes
}
