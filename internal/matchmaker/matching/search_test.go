package matching

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// lawful tells whether some parties make a match, if they fit its teams.
func lawful(rules Rules, parties []*Party, regions []string) bool {
	players, low, high, waited := 0, math.Inf(1), math.Inf(-1), time.Duration(0)
	for _, p := range parties {
		players, low, high, waited = players+len(p.Players), min(low, p.Skill), max(high, p.Skill), max(waited, start.Sub(p.Created))
		regions = slices.DeleteFunc(slices.Clone(regions), func(region string) bool { return !p.accepts(region) || p.Kind != parties[0].Kind })
	}
	enough := players == rules.Seats() || rules.MinPlayers > 0 && players >= rules.MinPlayers && waited >= rules.PartialAfter
	return enough && players <= rules.Seats() && len(regions) > 0 && high-low <= rules.Window(waited) && (len(parties) > 1 || !rules.NeedsOpponent)
}

func fits(parties []*Party, room []int) bool {
	if len(parties) == 0 {
		return true
	}
	for team := range room {
		rest := slices.Clone(room)
		if rest[team] -= len(parties[0].Players); rest[team] >= 0 && fits(parties[1:], rest) {
			return true
		}
	}
	return false
}

func randomPool(random *rand.Rand) (Rules, Pool) {
	rules := Rules{
		Teams: 1 + random.IntN(3), TeamSize: 1 + random.IntN(6), SkillWindow: float64(random.IntN(3) * 4),
		WidenEvery: 10 * time.Second, PartialAfter: time.Duration(random.IntN(12)) * time.Second,
	}
	rules.MinPlayers = random.IntN(2) * (1 + random.IntN(rules.Seats()))
	rules.NeedsOpponent = rules.Teams > 1 && random.IntN(2) == 0
	pool := Pool{Regions: []string{"eu", "us"}}
	for age := range random.IntN(11) {
		pool.Parties = slices.Insert(pool.Parties, 0, &Party{
			Players: make([]string, 1+random.IntN(rules.TeamSize)), Skill: float64(random.IntN(12)), Created: start.Add(-time.Duration(age) * time.Second),
			Regions: [][]string{nil, nil, nil, {"eu"}, {"us", "eu"}, {"us"}}[random.IntN(6)], Kind: []string{"", "ranked"}[random.IntN(8)/7],
		})
	}
	return rules, pool
}

func TestNoMatchIsLeftThatBruteForceFinds(t *testing.T) {
	for seed := range uint64(20_000) {
		rules, pool := randomPool(rand.New(rand.NewPCG(seed, 0)))
		left := slices.Clone(pool.Parties)
		for _, lineup := range Pass(rules, pool, start).Lineups {
			var parties []*Party
			teams := map[int]int{}
			for _, placed := range lineup.Parties {
				parties, teams[placed.Team] = append(parties, placed.Party), teams[placed.Team]+len(placed.Party.Players)
				at := slices.Index(left, placed.Party)
				if at < 0 || teams[placed.Team] > rules.TeamSize {
					t.Fatalf("seed %d: a party is placed twice, or a team is too large", seed)
				}
				left = slices.Delete(left, at, at+1)
			}
			if !lawful(rules, parties, pool.Regions) || rules.NeedsOpponent && len(teams) < 2 {
				t.Fatalf("seed %d: the lineup %+v breaks %+v", seed, lineup, rules)
			}
		}
		for subset := 1; subset < 1<<len(left); subset++ {
			var parties []*Party
			for i, p := range left {
				if subset>>i&1 == 1 {
					parties = append(parties, p)
				}
			}
			if lawful(rules, parties, pool.Regions) && fits(parties, slices.Repeat([]int{rules.TeamSize}, rules.Teams)) {
				t.Fatalf("seed %d: with %+v, the parties %b of those left make a match", seed, rules, subset)
			}
		}
	}
}

// Each pool is made by cutting full teams into parties, and adding some strays.
func TestLargeMatchesAreFoundWithoutSinglePlayers(t *testing.T) {
	for _, rules := range []Rules{{Teams: 24, TeamSize: 5}, {Teams: 12, TeamSize: 7}, {Teams: 4, TeamSize: 11}, {Teams: 2, TeamSize: 31}} {
		for seed := range uint64(30) {
			random, pool := rand.New(rand.NewPCG(seed, 0)), Pool{Regions: anywhere}
			add := func(size int) {
				pool.Parties = slices.Insert(pool.Parties, random.IntN(len(pool.Parties)+1), &Party{Players: make([]string, size), Created: start})
			}
			for range rules.Teams {
				for room := rules.TeamSize; room > 0; {
					if size := 2 + random.IntN(4); size == room || size < room-1 {
						add(size)
						room -= size
					}
				}
			}
			add(4)
			add(2)
			plan, teams := Pass(rules, pool, start), make([]int, rules.Teams)
			for _, lineup := range plan.Lineups {
				for _, placed := range lineup.Parties {
					teams[placed.Team] += len(placed.Party.Players)
				}
			}
			if fmt.Sprint(teams) != fmt.Sprint(slices.Repeat([]int{rules.TeamSize}, rules.Teams)) {
				t.Fatalf("%+v, seed %d: the teams are %v", rules, seed, teams)
			}
		}
	}
}
