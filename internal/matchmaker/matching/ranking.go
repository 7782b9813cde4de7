package matching

import "math"

// ranked is a party's place in the order by skill and then by age.
type ranked struct {
	skill float64
	party int32
}

// rank sorts parties by radix, so that a pass grows no faster than its pool. The sort is stable,
// which keeps equals in order of age.
func rank(parties []*Party) []ranked {
	order, spare := make([]ranked, len(parties)), make([]ranked, len(parties))
	for i, party := range parties {
		order[i] = ranked{party.Skill, int32(i)}
	}
	for shift := 0; shift < 64; shift += 8 {
		var starts [257]int32
		for _, r := range order {
			starts[digit(r.skill, shift)+1]++
		}
		for i := range 256 {
			starts[i+1] += starts[i]
		}
		for _, r := range order {
			d := digit(r.skill, shift)
			spare[starts[d]] = r
			starts[d]++
		}
		order, spare = spare, order
	}
	return order
}

// standing is where a party is in the order.
type standing struct {
	// rank is that of the first party of its skill.
	rank int32
	// gap is at most the distance in skill to the nearest other party.
	gap float32
}

func standingsOf(order []ranked) []standing {
	standings := make([]standing, len(order))
	var first int32
	for i, r := range order {
		gap := math.Inf(1)
		if i > 0 {
			gap = r.skill - order[i-1].skill
		}
		if gap != 0 {
			first = int32(i)
		}
		if i+1 < len(order) {
			gap = min(gap, order[i+1].skill-r.skill)
		}
		standings[r.party] = standing{first, math.Nextafter32(float32(gap), 0)}
	}
	return standings
}

// digit is one byte of a key that sorts as the skill does.
func digit(skill float64, shift int) int {
	key := math.Float64bits(skill)
	if skill < 0 {
		key = ^key
	} else {
		key |= 1 << 63
	}
	return int(byte(key >> shift))
}
