package matching

import (
	"cmp"
	"slices"
	"sort"
)

// lane is the parties of one size that accept one region, by skill and then by age. Keeping sizes
// apart means that a crowd of pairs never hides the single player whom a team lacks.
type lane struct {
	size  int
	slots []slot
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
}

func (l *lane) arrange() {
	slices.SortFunc(l.slots, func(a, b slot) int {
		if a.skill != b.skill {
			if a.skill < b.skill {
				return -1
			}
			return 1
		}
		return cmp.Compare(a.party, b.party)
	})
	for i := range l.slots {
		s := &l.slots[i]
		s.first, s.up, s.down = int32(i), int32(i+1), int32(i-1)
		if i > 0 && l.slots[i-1].skill == s.skill {
			s.first = l.slots[i-1].first
		}
	}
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

// gather appends up to want free parties from each side of a skill, nearest and oldest first.
func (l *lane) gather(near []candidate, anchor int32, skill, window float64, want int, taken []bool) []candidate {
	middle := int32(sort.Search(len(l.slots), func(i int) bool { return l.slots[i].skill >= skill }))
	limit := len(near) + want
	for at := l.freeAbove(middle, taken); int(at) < len(l.slots) && len(near) < limit; at = l.freeAbove(at+1, taken) {
		s := l.slots[at]
		if s.skill-skill > window {
			break
		}
		if s.party != anchor {
			near = append(near, candidate{s.skill - skill, s.skill, s.party, int32(l.size)})
		}
	}
	limit = len(near) + want
	for last := l.freeBelow(middle-1, taken); last >= 0 && len(near) < limit; last = l.freeBelow(l.slots[last].first-1, taken) {
		if skill-l.slots[last].skill > window {
			break
		}
		for at := l.freeAbove(l.slots[last].first, taken); at <= last && len(near) < limit; at = l.freeAbove(at+1, taken) {
			s := l.slots[at]
			near = append(near, candidate{skill - s.skill, s.skill, s.party, int32(l.size)})
		}
	}
	return near
}
