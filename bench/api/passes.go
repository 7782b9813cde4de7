//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/rally/rally/internal/matching"
)

// measurePasses times the matching core alone, on pools that it can mostly match and on one that it cannot.
func measurePasses() {
	for _, workload := range []struct {
		name    string
		rules   matching.Rules
		regions []string
	}{
		{"1v1", matching.Rules{Teams: 2, TeamSize: 1, SkillWindow: 50, WidenEvery: 5 * time.Second}, []string{""}},
		{"5v5, parties, 3 regions", matching.Rules{Teams: 2, TeamSize: 5, SkillWindow: 50, WidenEvery: 5 * time.Second}, []string{"asia", "eu", "us"}},
		{"5v5, nobody in reach", matching.Rules{Teams: 2, TeamSize: 5, SkillWindow: 1e-9}, []string{"asia", "eu", "us"}},
	} {
		small, _ := timePass(workload.rules, workload.regions, 10_000)
		large, matches := timePass(workload.rules, workload.regions, 100_000)
		growth := float64(large) / float64(small)
		fmt.Printf("pass, %s: 10,000 tickets %v (under 50ms: %s); 100,000 tickets %v, %d matches, %.1f times (at most 15: %s)\n",
			workload.name, small, verdict(small < 50*time.Millisecond), large, matches, growth, verdict(growth <= 15))
	}
}

// timePass returns the median CPU time of 15 passes.
func timePass(rules matching.Rules, regions []string, tickets int) (median time.Duration, matches int) {
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	pool := matching.Pool{Regions: regions}
	for i := range tickets {
		party := &matching.Party{
			ID: strconv.Itoa(i), Players: []string{strconv.Itoa(i)}, Skill: 1500 + 300*random.NormFloat64(),
			Created: now.Add(-30 * time.Second * time.Duration(tickets-i) / time.Duration(tickets)),
		}
		for len(party.Players) < rules.TeamSize && random.IntN(3) == 0 {
			party.Players = append(party.Players, fmt.Sprint(i, "+", len(party.Players)))
		}
		if len(regions) > 1 {
			first := random.IntN(len(regions))
			party.Regions = regions[first:min(first+1+random.IntN(2), len(regions))]
		}
		pool.Parties = append(pool.Parties, party)
	}
	var samples []time.Duration
	for range 15 {
		runtime.GC()
		began := cpuTime()
		matches = len(matching.Pass(rules, pool, now).Lineups)
		samples = append(samples, cpuTime()-began)
	}
	return quantile(samples, 0.5), matches
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
