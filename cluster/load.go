package cluster

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/rally/rally/cluster/internal/balance"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// loadGauge measures the node once a second, and closes it to new matches while it is overloaded.
type loadGauge struct {
	membership *membership
	directory  *store.Directory
	matches    *matchTable
	instruments

	latest atomic.Pointer[peerv1.Load]

	gauge balance.Gauge
	last  totals
}

// totals are the node's running counts at one time.
type totals struct {
	at                                            time.Time
	cpu                                           time.Duration
	lateness, backlog                             telemetry.Distribution
	lateTicks, played, starved, received, dropped uint64
}

func readTotals(m *telemetry.Metrics) totals {
	return totals{
		at: time.Now(), cpu: processCPU(), lateness: m.TickLateness.Distribution(), backlog: m.UDPBacklog.Distribution(),
		lateTicks: m.TicksLate.Value(), played: m.SecondsPlayed.Value(), starved: m.SecondsStarved.Value(),
		received: m.PacketsIn.Value(), dropped: m.Drops.Value(telemetry.DropReceiveBuffer),
	}
}

func newLoadGauge(settings Settings, membership *membership, directory *store.Directory, matches *matchTable, report instruments) *loadGauge {
	return &loadGauge{
		membership: membership, directory: directory, matches: matches, instruments: report,
		gauge: balance.Gauge{MaxCPU: settings.MaxCPU, MaxLateness: settings.MaxLatePeriods()}, last: readTotals(report.metrics),
	}
}

func (g *loadGauge) report() *peerv1.Load {
	latest := g.latest.Load()
	return &peerv1.Load{
		Cpu: latest.GetCpu(), TickLatenessMs: latest.GetTickLatenessMs(), Players: uint32(max(g.metrics.Players.Value(), 0)),
		NowUnixMs: time.Now().UnixMilli(),
	}
}

func (g *loadGauge) sample() {
	s := g.measure()
	strain := g.gauge.Take(s)
	overloaded := strain != ""
	if overloaded == g.membership.self().GetOverloaded() {
		return
	}
	g.membership.amend(func(self *storev1.Member) { self.Overloaded = overloaded })
	if !overloaded {
		g.metrics.Overloaded.Set(0)
		g.log.Info("no longer overloaded")
		return
	}
	g.metrics.Overloaded.Set(1)
	g.log.Warn("overloaded: refusing new matches", "cause", string(strain), "cpu", s.CPU, "cpu_limit", balance.CPULimit(g.gauge.MaxCPU, s.Members),
		"ticks", s.Ticks, "late_ticks", s.LateTicks, "played_matches", s.Played, "starved_matches", s.Starved,
		"udp_backlog", s.Backlog, "packets", s.Received, "dropped_packets", s.Dropped)
}

// measure covers the time since it was last called.
func (g *loadGauge) measure() balance.Sample {
	last, now := g.last, readTotals(g.metrics)
	elapsed, lateness := now.at.Sub(last.at), now.lateness.Since(last.lateness)
	cpu := float64(now.cpu-last.cpu) / float64(elapsed) / float64(runtime.GOMAXPROCS(0))
	g.last = now
	g.latest.Store(&peerv1.Load{Cpu: float32(cpu), TickLatenessMs: float32(lateness.Quantile(0.99) * 1000)})
	asleep, unstored := g.matches.survey()
	g.metrics.SleepingMatches.Set(asleep)
	g.metrics.UnstoredMatches.Set(unstored)
	return balance.Sample{
		Matches: g.matches.count(), Asleep: asleep, Members: len(g.directory.Members()), Elapsed: elapsed, CPU: cpu,
		Ticks: lateness.Count(), LateTicks: now.lateTicks - last.lateTicks,
		Played: now.played - last.played, Starved: now.starved - last.starved,
		Backlog:  time.Duration(now.backlog.Since(last.backlog).Quantile(0.5) * float64(time.Second)),
		Received: now.received - last.received, Dropped: now.dropped - last.dropped,
	}
}
