package matching

// signpostEvery is how many ranks lie between two signposts of a lane.
const signpostEvery = 8

// lane is the parties of one size that accept one region, by skill and then by age. Keeping sizes
// apart means that a crowd of pairs never hides the single player whom a team lacks.
type lane struct {
	size  int
	slots []slot
	// signposts[i] is the first slot whose rank is i*signpostEvery or more. A binary search in
	// their place would spend most of a large pass on cache misses.
	signposts []int32
}

// anchor is the party that is choosing. Its rank is that of the first party of its skill.
type anchor struct {
	skill       float64
	party, rank int32
}

type slot struct {
	skill float64
	party int32
	// first is where the parties of this skill begin.
	first int32
	// up and down skip over parties that are known to be taken.
	up, down int32
}

// candidate is a party within reach of an anchor.
type candidate struct {
	distance, skill float64
	party, size     int32
	team            int
}

func (c *candidate) total() float64 { return c.skill * float64(c.size) }

// add appends a party, whose rank is above that of all before it.
func (l *lane) add(r ranked, rank int) {
	at := int32(len(l.slots))
	for len(l.signposts) <= rank/signpostEvery {
		l.signposts = append(l.signposts, at)
	}
	added := slot{skill: r.skill, party: r.party, first: at, up: at + 1, down: at - 1}
	if at > 0 && l.slots[at-1].skill == r.skill {
		added.first = l.slots[at-1].first
	}
	l.slots = append(l.slots, added)
}

// locate returns the first slot whose skill is at least the anchor's.
func (l *lane) locate(a anchor) int32 {
	if int(a.rank/signpostEvery) >= len(l.signposts) {
		return int32(len(l.slots))
	}
	at := l.signposts[a.rank/signpostEvery]
	for int(at) < len(l.slots) && l.slots[at].skill < a.skill {
		at++
	}
	return at
}

// freeAbove returns the first free slot from at upwards, or the length of the lane.
func (l *lane) freeAbove(at int32, taken []bool) int32 {
	free := at
	for int(free) < len(l.slots) && taken[l.slots[free].party] {
		free = l.slots[free].up
	}
	for at != free {
		at, l.slots[at].up = l.slots[at].up, free
	}
	return free
}

// freeBelow returns the first free slot from at downwards, or -1.
func (l *lane) freeBelow(at int32, taken []bool) int32 {
	free := at
	for free >= 0 && taken[l.slots[free].party] {
		free = l.slots[free].down
	}
	for at != free {
		at, l.slots[at].down = l.slots[at].down, free
	}
	return free
}

func (l *lane) candidate(s slot, distance float64) candidate {
	return candidate{distance: distance, skill: s.skill, party: s.party, size: int32(l.size)}
}

// gather appends up to want free parties from each side of a skill, nearest and oldest first.
func (l *lane) gather(near []candidate, a anchor, window float64, want int, taken []bool) []candidate {
	skill, middle := a.skill, l.locate(a)
	limit := len(near) + want
	for at := l.freeAbove(middle, taken); int(at) < len(l.slots) && len(near) < limit; at = l.freeAbove(at+1, taken) {
		s := l.slots[at]
		if s.skill-skill > window {
			break
		}
		if s.party != a.party {
			near = append(near, l.candidate(s, s.skill-skill))
		}
	}
	limit = len(near) + want
	for last := l.freeBelow(middle-1, taken); last >= 0 && len(near) < limit; last = l.freeBelow(l.slots[last].first-1, taken) {
		if skill-l.slots[last].skill > window {
			break
		}
		for at := l.freeAbove(l.slots[last].first, taken); at <= last && len(near) < limit; at = l.freeAbove(at+1, taken) {
			s := l.slots[at]
			near = append(near, l.candidate(s, skill-s.skill))
		}
	}
	return near
}
