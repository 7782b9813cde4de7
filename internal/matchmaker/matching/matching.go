// Package matching decides who plays with whom. It is a pure function of the waiting parties and
// the time, and takes time in proportion to their number.
package matching

import (
	"math"
	"slices"
	"time"
)

// Rules are a queue's terms for a match.
type Rules struct {
	Teams, TeamSize int
	// MinPlayers is enough for a match once its oldest party has waited PartialAfter.
	MinPlayers   int
	PartialAfter time.Duration
	// NeedsOpponent keeps one party from being a match by itself.
	NeedsOpponent bool
	// SkillWindow is the widest spread of skill that a party accepts at first. Zero means any.
	SkillWindow float64
	// WidenEvery is the wait over which the window grows by its first width. Zero means never.
	WidenEvery time.Duration
	// MaxSkillWindow stops the growth. Zero means that nothing does.
	MaxSkillWindow float64
}

// Seats is the size of a full match.
func (r Rules) Seats() int { return r.Teams * r.TeamSize }

// Window is the spread of skill that a party accepts after a wait.
func (r Rules) Window(waited time.Duration) float64 {
	if r.SkillWindow == 0 {
		return math.Inf(1)
	}
	window := r.SkillWindow
	if r.WidenEvery > 0 && waited > 0 {
		window += r.SkillWindow * float64(waited) / float64(r.WidenEvery)
	}
	if r.MaxSkillWindow > 0 {
		window = min(window, r.MaxSkillWindow)
	}
	return window
}

// Party is the players of one ticket, who share a team.
type Party struct {
	ID      string
	Players []string
	// Skill is the mean of the players' skills.
	Skill   float64
	Created time.Time
	// Regions are where the party may play, best first. None means anywhere.
	Regions []string
	// Kind keeps a party from the parties and rooms of any other kind.
	Kind string
}

// Room is a running match with open seats.
type Room struct {
	ID     string
	Region string
	Skill  float64
	Open   int
	// Teams counts the players of each team.
	Teams   []int
	Players []string
	Kind    string
	// Bars, if set, tells the players who may not come in.
	Bars func(player string) bool
}

// Placement puts a party in a team.
type Placement struct {
	Party *Party
	Team  int
}

// Lineup is a match to create.
type Lineup struct {
	// Region is empty if no party cares.
	Region string
	// Skill is the mean of the players' skills.
	Skill   float64
	Parties []Placement
}

// Fill puts a party in a running match.
type Fill struct {
	Placement
	Room string
}

// Pool is all that one pass looks at.
type Pool struct {
	// Parties and Rooms are oldest first.
	Parties []*Party
	Rooms   []Room
	// Regions are where new matches can go. A cluster without regions has the one region "",
	// which suits every party.
	Regions []string
	// Limit ends the pass at this many fills and lineups. Zero means no limit.
	Limit int
}

// Plan is the outcome of a pass. No party is in it twice.
type Plan struct {
	Fills   []Fill
	Lineups []Lineup
}

// Pass fills open seats and then forms new matches. In both the oldest party chooses first, and
// its window is the one that counts: newcomers never wait long, so an outlier who needed their
// consent would wait for ever.
func Pass(rules Rules, pool Pool, now time.Time) Plan {
	if pool.Limit == 0 {
		pool.Limit = math.MaxInt
	}
	var plan Plan
	for _, alike := range pool.byKind() {
		p := &pass{rules: rules, pool: alike, now: now, taken: make([]bool, len(alike.Parties)), plan: plan}
		p.solver.budget = solveSteps + solveStepsPerParty*len(alike.Parties)
		if p.full() {
			break
		}
		p.backfill()
		p.form()
		plan = p.plan
	}
	return plan
}

// byKind splits a pool. The kind that has the oldest party comes first.
func (pool Pool) byKind() []Pool {
	var pools []Pool
	indexOf := map[string]int{}
	// A run of one kind is not copied, and most queues have only that.
	for rest := pool.Parties; len(rest) > 0; {
		kind, run := rest[0].Kind, 1
		for run < len(rest) && rest[run].Kind == kind {
			run++
		}
		if at, known := indexOf[kind]; known {
			pools[at].Parties = append(pools[at].Parties, rest[:run]...)
		} else {
			indexOf[kind] = len(pools)
			pools = append(pools, Pool{Parties: rest[:run:run], Regions: pool.Regions, Limit: pool.Limit})
		}
		rest = rest[run:]
	}
	for _, room := range pool.Rooms {
		if at, known := indexOf[room.Kind]; known {
			pools[at].Rooms = append(pools[at].Rooms, room)
		}
	}
	return pools
}

type pass struct {
	rules Rules
	pool  Pool
	now   time.Time
	taken []bool
	// picky marks the parties that name regions.
	picky []bool
	plan  Plan
	// placements is the room that is left for the parties of lineups.
	placements []Placement

	// Scratch space, reused from one anchor to the next.
	near   []candidate
	chosen []candidate
	starts []float64
	packer packer
	solver solver
}

func (p *pass) full() bool { return len(p.plan.Fills)+len(p.plan.Lineups) >= p.pool.Limit }

func (party *Party) accepts(region string) bool {
	return region == "" || len(party.Regions) == 0 || slices.Contains(party.Regions, region)
}

// choices lists the regions that a party would take among those given, best first.
func (party *Party) choices(regions []string) []string {
	if len(party.Regions) == 0 || slices.Contains(regions, "") {
		return regions
	}
	return party.Regions
}
