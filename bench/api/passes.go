//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/rally/rally/internal/matchmaker/matching"
)

// pairsOnly can never fill a team, so each ticket costs a whole search.
const pairsOnly = "5v5, pairs only"

// measurePasses takes the CPU time of the matching core alone, on pools that it can mostly match and on one that it cannot.
func measurePasses() {
	for _, workload := range []struct {
		name    string
		rules   matching.Rules
		regions []string
	}{
		{"1v1", matching.Rules{Teams: 2, TeamSize: 1, SkillWindow: 50, WidenEvery: 5 * time.Second}, []string{""}},
		{"5v5, parties, 3 regions", matching.Rules{Teams: 2, TeamSize: 5, SkillWindow: 50, WidenEvery: 5 * time.Second}, []string{"asia", "eu", "us"}},
		{"5v5, nobody in reach", matching.Rules{Teams: 2, TeamSize: 5, SkillWindow: 1e-9}, []string{"asia", "eu", "us"}},
		{pairsOnly, matching.Rules{Teams: 2, TeamSize: 5, SkillWindow: 50, WidenEvery: 5 * time.Second}, []string{""}},
	} {
		// The sizes take turns, so that a change in the machine's speed touches both.
		now := time.Now()
		pools := [2]matching.Pool{poolOf(workload.rules, workload.regions, 10_000, now), poolOf(workload.rules, workload.regions, 100_000, now)}
		if workload.name == pairsOnly {
			for _, party := range slices.Concat(pools[0].Parties, pools[1].Parties) {
				party.Players = []string{party.ID, party.ID + "+"}
			}
		}
		var samples [2][]time.Duration
		matches := 0
		for i := range 30 {
			runtime.GC()
			began := cpuTime()
			matches = len(matching.Pass(workload.rules, pools[i%2], now).Lineups)
			samples[i%2] = append(samples[i%2], cpuTime()-began)
		}
		small, large := quantile(samples[0], 0.5), quantile(samples[1], 0.5)
		growth := float64(large) / float64(small)
		fmt.Printf("pass, %s: 10,000 tickets %v (under 50ms: %s); 100,000 tickets %v, %d matches, %.1f times (at most 15: %s)\n",
			workload.name, small, verdict(small < 50*time.Millisecond), large, matches, growth, verdict(growth <= 15))
	}
}

func poolOf(rules matching.Rules, regions []string, tickets int, now time.Time) matching.Pool {
	random := rand.New(rand.NewPCG(1, 2))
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
	return pool
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
