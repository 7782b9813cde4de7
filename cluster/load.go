package cluster

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// steadySamples in a row must agree before a node becomes overloaded or recovers, so that a burst
// of takeovers or one stall does not close it.
const steadySamples = 3

// loadGauge measures the node once a second, and closes it to new matches while it is overloaded.
type loadGauge struct {
	maxCPU      float64
	maxLateness time.Duration
	membership  *membership
	directory   *store.Directory
	matches     *matchTable
	instruments

	latest atomic.Pointer[peerv1.Load]

	at       time.Time
	cpu      time.Duration
	lateness telemetry.Distribution
	// dissent counts the latest samples that disagree with what the node says of itself.
	dissent int
}

func newLoadGauge(settings Settings, membership *membership, directory *store.Directory, matches *matchTable, report instruments) *loadGauge {
	return &loadGauge{
		maxCPU: settings.MaxCPU, maxLateness: settings.MaxLateness, membership: membership, directory: directory, matches: matches,
		instruments: report, at: time.Now(), cpu: processCPU(), lateness: report.metrics.TickLateness.Distribution(),
	}
}

func (g *loadGauge) report() *peerv1.Load {
	latest := g.latest.Load()
	return &peerv1.Load{Cpu: latest.GetCpu(), TickLatenessMs: latest.GetTickLatenessMs(), Players: uint32(max(g.metrics.Players.Value(), 0))}
}

func (g *loadGauge) sample() {
	now, cpu, lateness := time.Now(), processCPU(), g.metrics.TickLateness.Distribution()
	share := float64(cpu-g.cpu) / float64(now.Sub(g.at)) / float64(runtime.GOMAXPROCS(0))
	recent := lateness.Since(g.lateness)
	g.at, g.cpu, g.lateness = now, cpu, lateness
	g.latest.Store(&peerv1.Load{Cpu: float32(share), TickLatenessMs: float32(recent.Quantile(0.99) * 1000)})

	limit, hosting := cpuLimit(g.maxCPU, len(g.directory.Members())), g.matches.count() > 0
	overloaded := hosting && (share > limit || recent.Quantile(0.5) > g.maxLateness.Seconds())
	if overloaded == g.membership.self().GetOverloaded() {
		g.dissent = 0
		return
	}
	g.dissent++
	if g.dissent < steadySamples && hosting {
		return
	}
	g.dissent = 0
	g.membership.amend(func(self *storev1.Member) { self.Overloaded = overloaded })
	if overloaded {
		g.log.Warn("overloaded: refusing new matches", "cpu", share, "cpu_limit", limit, "median_lateness_s", recent.Quantile(0.5))
	} else {
		g.log.Info("no longer overloaded")
	}
}

// cpuLimit leaves room for the loss of one node, whose matches go to its two neighbours.
func cpuLimit(ceiling float64, members int) float64 {
	heirs := float64(min(members-1, 2))
	if heirs < 1 {
		return ceiling
	}
	return ceiling * heirs / (heirs + 1)
}
