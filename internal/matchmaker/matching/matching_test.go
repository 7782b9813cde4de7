package matching

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var (
	start    = time.Unix(1_700_000_000, 0)
	anywhere = []string{""}
	duel     = Rules{Teams: 2, TeamSize: 1}
)

// party has one player for each letter of its name.
func party(name string, skill float64, regions ...string) *Party {
	return &Party{ID: name, Players: strings.Split(name, ""), Skill: skill, Created: start, Regions: regions}
}

// told writes a plan as "a+b v c+d @region; e>room/team".
func told(plan Plan) string {
	var lines []string
	for _, lineup := range plan.Lineups {
		teams := map[int][]string{}
		for _, placed := range lineup.Parties {
			teams[placed.Team] = append(teams[placed.Team], placed.Party.ID)
		}
		var sides []string
		for _, members := range teams {
			slices.Sort(members)
			sides = append(sides, strings.Join(members, "+"))
		}
		slices.Sort(sides)
		lines = append(lines, strings.TrimSuffix(strings.Join(sides, " v ")+" @"+lineup.Region, " @"))
	}
	for _, fill := range plan.Fills {
		lines = append(lines, fmt.Sprintf("%s>%s/%d", fill.Party.ID, fill.Room, fill.Team))
	}
	return strings.Join(lines, "; ")
}

func TestPass(t *testing.T) {
	windowed := Rules{Teams: 2, TeamSize: 1, SkillWindow: 100, WidenEvery: 5 * time.Second, MaxSkillWindow: 300}
	doubles, triples := Rules{Teams: 2, TeamSize: 2}, Rules{Teams: 2, TeamSize: 3}
	partial := Rules{Teams: 2, TeamSize: 4, MinPlayers: 4, PartialAfter: 10 * time.Second}
	four := []*Party{party("a", 1), party("b", 2), party("c", 3), party("d", 4)}
	room := func(id string, skill float64, teams ...int) Room {
		return Room{ID: id, Skill: skill, Open: 4 - teams[0] - teams[1], Teams: teams, Players: []string{"z"}}
	}
	for _, c := range []struct {
		name   string
		rules  Rules
		pool   Pool
		waited time.Duration
		want   string
	}{
		{"the oldest go first", duel, Pool{Parties: []*Party{party("a", 0), party("b", 0), party("c", 0)}}, 0, "a v b"},
		{"of weaker equals the older goes", duel, Pool{Parties: []*Party{party("a", 9), party("b", 0), party("c", 0)}}, 0, "a v b"},
		{"the nearest in skill meet", duel, Pool{Parties: []*Party{party("a", 10), party("b", 50), party("c", 11), party("d", 52)}}, 0, "a v c; b v d"},
		{"outside the window", windowed, Pool{Parties: []*Party{party("a", 0), party("b", 200)}}, 4999 * time.Millisecond, ""},
		{"the window has widened", windowed, Pool{Parties: []*Party{party("a", 0), party("b", 200)}}, 5 * time.Second, "a v b"},
		{"the window has a limit", windowed, Pool{Parties: []*Party{party("a", 0), party("b", 301)}}, time.Hour, ""},
		{"teams are balanced", doubles, Pool{Parties: four}, 0, "a+d v b+c"},
		{"a party stays together", doubles, Pool{Parties: []*Party{party("a", 1), party("bc", 9), party("d", 1)}}, 0, "a+d v bc"},
		{"three pairs are not two teams of three", triples, Pool{Parties: []*Party{party("ab", 0), party("cd", 0), party("ef", 0)}}, 0, ""},
		{"a packing that greed would miss", Rules{Teams: 2, TeamSize: 6},
			Pool{Parties: []*Party{party("abc", 0), party("def", 0), party("gh", 0), party("ij", 0), party("kl", 0)}}, 0, "abc+def v gh+ij+kl"},
		{"a pair does not keep two trios apart", triples, Pool{Parties: []*Party{party("ab", 0), party("cde", 0), party("fgh", 0)}}, 0, "cde v fgh"},
		{"a party waits for an opponent", Rules{Teams: 2, TeamSize: 3, MinPlayers: 2, NeedsOpponent: true}, Pool{Parties: []*Party{party("ab", 0)}}, 0, ""},
		{"too soon for a partial match", partial, Pool{Parties: four}, 9 * time.Second, ""},
		{"a partial match has even teams", partial, Pool{Parties: four}, 10 * time.Second, "a+d v b+c"},
		{"a region that both accept", duel,
			Pool{Parties: []*Party{party("a", 0, "eu", "us"), party("b", 0, "asia"), party("c", 0, "us")}, Regions: []string{"asia", "eu", "us"}}, 0, "a v c @us"},
		{"the nearest region", duel, Pool{Parties: []*Party{party("a", 0, "us", "eu"), party("b", 0)}, Regions: []string{"eu", "us"}}, 0, "a v b @us"},
		{"a region with no room is passed over", duel, Pool{Parties: []*Party{party("a", 0, "us", "eu"), party("b", 0)}, Regions: []string{"eu"}}, 0, "a v b @eu"},
		{"a cluster without regions", duel, Pool{Parties: []*Party{party("a", 0, "eu"), party("b", 0, "us")}}, 0, "a v b"},
		{"backfill comes before a new match", doubles, Pool{Parties: four, Rooms: []Room{room("r", 0, 1, 0)}}, 0, "a>r/1; b>r/0; c>r/1"},
		{"backfill does not split a party", doubles, Pool{Parties: []*Party{party("ab", 0)}, Rooms: []Room{room("r", 0, 1, 1), room("s", 0, 2, 0)}}, 0, "ab>s/1"},
		{"backfill keeps to the window", Rules{Teams: 2, TeamSize: 2, SkillWindow: 10},
			Pool{Parties: []*Party{party("a", 50), party("b", 95)}, Rooms: []Room{room("r", 0, 1, 0), room("s", 100, 1, 0)}}, 0, "b>s/1"},
		{"backfill seats nobody twice", doubles, Pool{Parties: []*Party{party("z", 0)}, Rooms: []Room{room("r", 0, 1, 0)}}, 0, ""},
		{"the limit ends the pass", duel, Pool{Parties: four, Limit: 1}, 0, "a v b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.pool.Regions == nil {
				c.pool.Regions = anywhere
			}
			if got := told(Pass(c.rules, c.pool, start.Add(c.waited))); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnOutlierAmongSteadyArrivalsHasABoundedWait(t *testing.T) {
	rules := Rules{Teams: 2, TeamSize: 1, SkillWindow: 100, WidenEvery: 5 * time.Second}
	waiting := []*Party{party("x", 2000)}
	for second := range 60 {
		now := start.Add(time.Duration(second) * time.Second)
		for i := range 2 {
			waiting = append(waiting, &Party{ID: fmt.Sprint(second, i), Players: []string{fmt.Sprint(second, i)}, Skill: 1000, Created: now})
		}
		for _, lineup := range Pass(rules, Pool{Parties: waiting, Regions: anywhere}, now).Lineups {
			for _, placed := range lineup.Parties {
				waiting = slices.DeleteFunc(waiting, func(p *Party) bool { return p == placed.Party })
			}
		}
		// The window reaches 1000 after nine widenings.
		if matched := len(waiting) == 0 || waiting[0].ID != "x"; matched != (second >= 45) {
			t.Fatalf("after %d s, matched is %v", second, matched)
		}
	}
}

func TestACrowdOfPairsDoesNotHideTheSinglePlayers(t *testing.T) {
	parties := []*Party{party("x", 0)}
	for i := range 1000 {
		parties = append(parties, &Party{Players: []string{fmt.Sprint(i, "a"), fmt.Sprint(i, "b")}, Created: start})
	}
	plan := Pass(Rules{Teams: 2, TeamSize: 3}, Pool{Parties: append(parties, party("y", 0)), Regions: anywhere}, start)
	if len(plan.Lineups) != 1 {
		t.Errorf("got %d matches, want 1", len(plan.Lineups))
	}
}

func TestEveryPlanKeepsTheRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		regions := []string{"a", "b", "c"}
		rules := Rules{
			Teams: rapid.IntRange(1, 4).Draw(t, "teams"), TeamSize: rapid.IntRange(1, 5).Draw(t, "size"),
			SkillWindow: float64(rapid.IntRange(0, 20).Draw(t, "window")),
		}
		rules.MinPlayers = rapid.IntRange(0, rules.Seats()).Draw(t, "min")
		parties := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *Party {
			return &Party{
				Players: make([]string, rapid.IntRange(1, rules.TeamSize).Draw(t, "players")), Created: start,
				Skill:   float64(rapid.IntRange(-20, 20).Draw(t, "skill")),
				Regions: rapid.SliceOfDistinct(rapid.SampledFrom(regions), rapid.ID).Draw(t, "regions"),
			}
		}), 0, 80).Draw(t, "parties")

		used := map[*Party]bool{}
		for _, lineup := range Pass(rules, Pool{Parties: parties, Regions: regions}, start).Lineups {
			teams, players, low, high := make([]int, rules.Teams), 0, math.Inf(1), math.Inf(-1)
			for _, placed := range lineup.Parties {
				p := placed.Party
				if used[p] || (len(p.Regions) > 0 && !slices.Contains(p.Regions, lineup.Region)) {
					t.Fatalf("%+v is placed twice, or in the region %q", p, lineup.Region)
				}
				used[p] = true
				teams[placed.Team] += len(p.Players)
				players, low, high = players+len(p.Players), min(low, p.Skill), max(high, p.Skill)
			}
			enough := players == rules.Seats() || (rules.MinPlayers > 0 && players >= rules.MinPlayers)
			if !enough || slices.Max(teams) > rules.TeamSize || high-low > rules.Window(0) {
				t.Fatalf("teams of %v with skills from %v to %v", teams, low, high)
			}
		}
		alike := map[float64]int{}
		for _, p := range parties {
			if !used[p] && len(p.Players) == 1 && p.accepts("a") {
				alike[p.Skill]++
				if alike[p.Skill] == rules.Seats() {
					t.Fatalf("a whole match of skill %v was left waiting", p.Skill)
				}
			}
		}
	})
}
