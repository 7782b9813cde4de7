package cluster

import (
	"runtime"
	"time"

	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// steadySamples in a row must agree before a node becomes overloaded or recovers, so that a burst
// of takeovers or one stall does not close it.
const steadySamples = 3

// loadGauge measures the node once a second, and closes it to new matches while it is overloaded.
type loadGauge struct {
	*Cluster
	at       time.Time
	cpu      time.Duration
	lateness telemetry.Distribution
	// dissent counts the latest samples that disagree with what the node says of itself.
	dissent int
}

func newLoadGauge(c *Cluster) *loadGauge {
	return &loadGauge{Cluster: c, at: time.Now(), cpu: processCPU(), lateness: c.metrics.TickLateness.Distribution()}
}

func (g *loadGauge) sample() {
	now, cpu, lateness := time.Now(), processCPU(), g.metrics.TickLateness.Distribution()
	share := float64(cpu-g.cpu) / float64(now.Sub(g.at)) / float64(runtime.GOMAXPROCS(0))
	recent := lateness.Since(g.lateness)
	g.at, g.cpu, g.lateness = now, cpu, lateness
	g.load.Store(&peerv1.Load{Cpu: float32(share), TickLatenessMs: float32(recent.Quantile(0.99) * 1000)})

	limit := cpuLimit(g.settings.MaxCPU, len(g.directory.Members()))
	overloaded := share > limit || recent.Quantile(0.5) > g.settings.MaxLateness.Seconds()
	g.mu.Lock()
	defer g.mu.Unlock()
	if overloaded = overloaded && len(g.matches) > 0; overloaded == g.self.GetOverloaded() {
		g.dissent = 0
		return
	}
	if g.dissent++; g.dissent < steadySamples && len(g.matches) > 0 {
		return
	}
	g.dissent = 0
	g.amend(func(self *storev1.Member) { self.Overloaded = overloaded })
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
