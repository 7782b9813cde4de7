package matching

import (
	"cmp"
	"slices"
)

// form lets each party in turn, the anchor, gather its nearest neighbours into a match.
func (p *pass) form() {
	lanes := make(map[string][]lane, len(p.pool.Regions))
	for _, region := range p.pool.Regions {
		lanes[region] = p.lanesOf(region)
	}
	for anchor, party := range p.pool.Parties {
		if p.full() {
			return
		}
		if p.taken[anchor] || len(party.Players) > p.rules.TeamSize {
			continue
		}
		waited := p.now.Sub(party.Created)
		window := p.rules.Window(waited)
		if !p.formAround(anchor, lanes, window, p.rules.Seats()) &&
			p.rules.MinPlayers > 0 && p.rules.MinPlayers < p.rules.Seats() && waited >= p.rules.PartialAfter {
			p.formAround(anchor, lanes, window, p.rules.MinPlayers)
		}
	}
}

func (p *pass) lanesOf(region string) []lane {
	lanes := make([]lane, p.rules.TeamSize)
	for i, party := range p.pool.Parties {
		if size := len(party.Players); !p.taken[i] && size <= len(lanes) && party.accepts(region) {
			lanes[size-1].slots = append(lanes[size-1].slots, slot{skill: party.Skill, party: int32(i)})
		}
	}
	for i := range lanes {
		lanes[i].size = i + 1
		lanes[i].arrange()
	}
	return slices.DeleteFunc(lanes, func(l lane) bool { return len(l.slots) == 0 })
}

func (p *pass) formAround(anchor int, lanes map[string][]lane, window float64, enough int) bool {
	for _, region := range p.pool.Parties[anchor].choices(p.pool.Regions) {
		if in, usable := lanes[region]; usable && p.choose(anchor, in, window, enough) {
			p.plan.Lineups = append(p.plan.Lineups, p.lineUp(region))
			return true
		}
	}
	return false
}

// choose picks the anchor and its nearest neighbours into p.chosen, and reports if they are enough.
func (p *pass) choose(anchor int, lanes []lane, window float64, enough int) bool {
	party := p.pool.Parties[anchor]
	players, seats := len(party.Players), p.rules.Seats()
	p.near = p.near[:0]
	for i := range lanes {
		p.near = lanes[i].gather(p.near, int32(anchor), party.Skill, window, (seats-players)/lanes[i].size, p.taken)
	}
	within := players
	for _, c := range p.near {
		within += int(c.size)
	}
	if within < enough {
		return false
	}
	slices.SortFunc(p.near, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.party, b.party))
	})
	p.chosen = append(p.chosen[:0], anchor)
	p.packer.reset(p.rules)
	p.packer.admit(players)
	low, high := party.Skill, party.Skill
	for _, c := range p.near {
		if players == seats {
			break
		}
		if players+int(c.size) <= seats && max(high, c.skill)-min(low, c.skill) <= window && p.packer.admit(int(c.size)) {
			p.chosen = append(p.chosen, int(c.party))
			players, low, high = players+int(c.size), min(low, c.skill), max(high, c.skill)
		}
	}
	return players >= enough
}

func (p *pass) lineUp(region string) Lineup {
	lineup := Lineup{Parties: make([]Placement, len(p.chosen))}
	players := 0
	for i, at := range p.chosen {
		party := p.pool.Parties[at]
		p.taken[at] = true
		lineup.Parties[i].Party = party
		lineup.Skill += party.total()
		players += len(party.Players)
		if len(party.Regions) > 0 {
			lineup.Region = region
		}
	}
	lineup.Skill /= float64(players)
	p.packer.balance(lineup.Parties)
	return lineup
}
