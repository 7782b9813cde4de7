// Package balance decides how loaded each node is, which matches should move to even that out, and
// when a node is overloaded. It holds no goroutine, clock or socket, and is not safe for concurrent use.
package balance

import (
	"cmp"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// usualRate is assumed for a game whose nodes do not state its tick rate.
	usualRate = 60
	// leastRate stands for what a match costs however seldom it ticks: links, heartbeats and saves.
	leastRate = 5
	// sleepingRate stands for the heartbeats of a match that is asleep.
	sleepingRate = 1
)

// Usage is what a node has to do. Load is the sum of its matches' weights.
type Usage struct{ Matches, Load int }

// Plus adds two usages.
func (u Usage) Plus(more Usage) Usage { return Usage{u.Matches + more.Matches, u.Load + more.Load} }

// Census adds up each node's usage from the matches' records. Every node watches those, so all come
// to the same figures without asking, also for nodes of another release. The zero value is empty.
type Census struct {
	matches map[string]entry
	// tallies are by node and kind. They leave out the tick rate, which may be learnt later.
	tallies map[uint64]map[kind]tally
	rates   map[string]int
}

// kind is what the weight of a seat depends on.
type kind struct {
	game   string
	asleep bool
}

func kindOf(match *storev1.Match) kind { return kind{match.GetGame(), match.GetAsleep()} }

type entry struct {
	kind  kind
	seats int
	epoch uint64
	// heir is the node that the match is on its way to, or 0. The match counts as the heir's.
	owner, heir uint64
}

type tally struct{ matches, seats int }

// SetMembers learns the games' tick rates.
func (c *Census) SetMembers(members []*storev1.Member) {
	c.rates = map[string]int{}
	for _, member := range members {
		for _, game := range member.GetGames() {
			c.rates[game.GetName()] = max(c.rates[game.GetName()], int(game.GetTickRate()))
		}
	}
}

// Weight is about the messages that a match causes each second: at every tick, one for each seat and
// one for the standby.
func (c *Census) Weight(game string, seats int) int {
	return c.weigh(kind{game: game}, tally{1, seats})
}

// WeightOf is the weight of the match that a record describes.
func (c *Census) WeightOf(match *storev1.Match) int {
	return c.weigh(kindOf(match), tally{1, len(match.GetSummary().GetSeats())})
}

func (c *Census) weigh(of kind, t tally) int {
	if of.asleep {
		return (t.matches + t.seats) * sleepingRate
	}
	return (t.matches + t.seats) * max(cmp.Or(c.rates[of.game], usualRate), leastRate)
}

// Usage is that of one node.
func (c *Census) Usage(node uint64) (usage Usage) {
	for of, t := range c.tallies[node] {
		usage = usage.Plus(Usage{t.matches, c.weigh(of, t)})
	}
	return usage
}

// Set takes a match's newest record, or nil once it has none. It reports whether the match has changed
// owner and is left without a standby, as after a failover.
func (c *Census) Set(id string, match *storev1.Match) (failedOver bool) {
	former, known := c.matches[id]
	c.remove(id)
	if match == nil {
		return false
	}
	next := entry{kind: kindOf(match), seats: len(match.GetSummary().GetSeats()), epoch: match.GetEpoch(), owner: match.GetOwner()}
	if next.epoch == former.epoch {
		next.heir = former.heir
	}
	c.add(id, next)
	return known && next.epoch > former.epoch && match.GetStandby() == 0
}

// Expect counts a match as its heir's for the rest of an epoch, so that each choice of an heir sees
// those made before it. An heir of 0 takes that back.
func (c *Census) Expect(id string, epoch, heir uint64) {
	if e, known := c.matches[id]; known && e.epoch == epoch {
		c.remove(id)
		e.heir = heir
		c.add(id, e)
	}
}

func (c *Census) add(id string, e entry) {
	if c.matches == nil {
		c.matches, c.tallies = map[string]entry{}, map[uint64]map[kind]tally{}
	}
	node := cmp.Or(e.heir, e.owner)
	if c.tallies[node] == nil {
		c.tallies[node] = map[kind]tally{}
	}
	t := c.tallies[node][e.kind]
	c.matches[id], c.tallies[node][e.kind] = e, tally{t.matches + 1, t.seats + e.seats}
}

func (c *Census) remove(id string) {
	e, known := c.matches[id]
	if !known {
		return
	}
	delete(c.matches, id)
	node := cmp.Or(e.heir, e.owner)
	kinds := c.tallies[node]
	kinds[e.kind] = tally{kinds[e.kind].matches - 1, kinds[e.kind].seats - e.seats}
	if kinds[e.kind].matches == 0 {
		delete(kinds, e.kind)
	}
	if len(kinds) == 0 {
		delete(c.tallies, node)
	}
}
