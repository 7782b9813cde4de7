package matching

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// roomTries bounds the rooms that one party looks at, should many have seats but no team for it.
const roomTries = 64

func (p *pass) backfill() {
	byRegion := map[string][]*Room{}
	var regions []string
	for _, room := range p.pool.Rooms {
		room.Teams = slices.Clone(room.Teams)
		if p.rules.SkillWindow == 0 {
			room.Skill = 0 // Then age alone orders the rooms, and players gather in the oldest.
		}
		if byRegion[room.Region] == nil {
			regions = append(regions, room.Region)
		}
		byRegion[room.Region] = append(byRegion[room.Region], &room)
	}
	if len(regions) == 0 {
		return
	}
	for _, rooms := range byRegion {
		slices.SortStableFunc(rooms, func(a, b *Room) int { return cmp.Compare(a.Skill, b.Skill) })
	}
	for i, party := range p.pool.Parties {
		if p.full() {
			return
		}
		for _, region := range party.choices(regions) {
			if !party.accepts(region) {
				continue
			}
			rooms := byRegion[region]
			at, team := p.nearestRoom(rooms, party)
			if at < 0 {
				continue
			}
			room := rooms[at]
			p.taken[i] = true
			p.plan.Fills = append(p.plan.Fills, Fill{Placement{party, team}, room.ID})
			room.Teams[team] += len(party.Players)
			room.Open -= len(party.Players)
			if room.Open == 0 {
				byRegion[region] = slices.Delete(rooms, at, at+1)
			}
			break
		}
	}
}

// nearestRoom returns the index of the room nearest in skill that can take the party, or -1.
func (p *pass) nearestRoom(rooms []*Room, party *Party) (at, team int) {
	skill, window := party.Skill, p.rules.Window(p.now.Sub(party.Created))
	if p.rules.SkillWindow == 0 {
		skill = 0
	}
	above := sort.Search(len(rooms), func(i int) bool { return rooms[i].Skill >= skill })
	below := above - 1
	for range min(roomTries, len(rooms)) {
		if below < 0 || (above < len(rooms) && rooms[above].Skill-skill <= skill-rooms[below].Skill) {
			at, above = above, above+1
		} else {
			at, below = below, below-1
		}
		if math.Abs(rooms[at].Skill-skill) > window {
			break
		}
		if team, ok := p.teamFor(rooms[at], party); ok {
			return at, team
		}
	}
	return -1, 0
}

func (p *pass) teamFor(room *Room, party *Party) (team int, ok bool) {
	smallest := slices.Min(room.Teams)
	if len(party.Players) > min(room.Open, p.rules.TeamSize-smallest) ||
		slices.ContainsFunc(party.Players, func(id string) bool { return slices.Contains(room.Players, id) || room.Bars != nil && room.Bars(id) }) {
		return 0, false
	}
	return slices.Index(room.Teams, smallest), true
}
