package matching

import (
	"cmp"
	"math"
	"slices"
)

const (
	// packSteps bounds one search for a way to fit parties into teams. One that runs out says no.
	packSteps = 2000
	// swapRounds bounds the evening out of skill.
	swapRounds = 8
)

// packer fits parties into teams.
type packer struct {
	teamSize int
	// groups are the sizes of the admitted parties of two or more, largest first. Single players
	// fit wherever a seat is left.
	groups []int
	// teamOf is where the last search put each group.
	teamOf []int
	counts []int
	totals []float64
	steps  int
	// proof is a way to fit the parties that the solver found, largest first.
	proof []pick
}

func (k *packer) reset(rules Rules) {
	if k.counts == nil {
		k.teamSize, k.teamOf = rules.TeamSize, make([]int, rules.Seats())
		k.counts, k.totals = make([]int, rules.Teams), make([]float64, rules.Teams)
	}
	k.groups = k.groups[:0]
}

// adopt takes parties that are known to fit, in place of those admitted.
func (k *packer) adopt(picks []pick) {
	slices.SortStableFunc(picks, func(a, b pick) int { return b.size - a.size })
	k.proof, k.groups = picks, k.groups[:0]
	for _, picked := range picks {
		if picked.size > 1 {
			k.groups = append(k.groups, picked.size)
		}
	}
}

// admit adds a party if it and those before it can be split into teams.
func (k *packer) admit(size int) bool {
	if size == 1 {
		return true
	}
	at, _ := slices.BinarySearchFunc(k.groups, size, func(a, b int) int { return b - a })
	k.groups = slices.Insert(k.groups, at, size)
	if k.pack() {
		return true
	}
	k.groups = slices.Delete(k.groups, at, at+1)
	return false
}

func (k *packer) pack() bool {
	clear(k.counts)
	k.steps = packSteps
	return k.place(0)
}

// place tries the emptiest team first, and only one of the teams that are equally full.
func (k *packer) place(group int) bool {
	if group == len(k.groups) {
		return true
	}
	size := k.groups[group]
	for tried := -1; k.steps > 0; k.steps-- {
		team := -1
		for t, count := range k.counts {
			if count > tried && count+size <= k.teamSize && (team < 0 || count < k.counts[team]) {
				team = t
			}
		}
		if team < 0 {
			break
		}
		tried, k.teamOf[group] = k.counts[team], team
		k.counts[team] += size
		if k.place(group + 1) {
			return true
		}
		k.counts[team] -= size
	}
	return false
}

// balance gives teams to the admitted parties, as even in number and then in skill as it can.
func (k *packer) balance(parties []candidate) {
	slices.SortStableFunc(parties, func(a, b candidate) int {
		return cmp.Or(int(b.size-a.size), cmp.Compare(b.skill, a.skill))
	})
	if !k.pack() {
		clear(k.counts)
		for i, size := range k.groups {
			k.teamOf[i] = k.proof[i].team
			k.counts[k.teamOf[i]] += size
		}
	}
	clear(k.totals)
	for i := range parties {
		team := k.teamOf[i]
		if i >= len(k.groups) {
			team = k.neediest()
			k.counts[team]++
		}
		parties[i].team = team
		k.totals[team] += parties[i].total()
	}
	for round := 0; k.teamSize > 1 && round < swapRounds && k.swap(parties); round++ {
	}
}

func (k *packer) neediest() (team int) {
	for t := range k.counts {
		if cmp.Or(k.counts[t]-k.counts[team], cmp.Compare(k.totals[t], k.totals[team])) < 0 {
			team = t
		}
	}
	return team
}

// swap trades parties of one size wherever that brings two teams' mean skills closer.
func (k *packer) swap(parties []candidate) (improved bool) {
	for i := range parties {
		a := &parties[i]
		for j := i + 1; j < len(parties) && parties[j].size == a.size; j++ {
			b := &parties[j]
			gain := b.total() - a.total()
			if a.team != b.team && k.gap(a.team, b.team, gain) < k.gap(a.team, b.team, 0) {
				k.totals[a.team] += gain
				k.totals[b.team] -= gain
				a.team, b.team, improved = b.team, a.team, true
			}
		}
	}
	return improved
}

// gap is the difference in mean skill between two teams, were the first to gain from the second.
func (k *packer) gap(a, b int, gain float64) float64 {
	return math.Abs((k.totals[a]+gain)/float64(k.counts[a]) - (k.totals[b]-gain)/float64(k.counts[b]))
}
