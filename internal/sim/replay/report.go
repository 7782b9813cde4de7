package replay

import (
	"fmt"
	"slices"
	"strings"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Report is what Verify found.
type Report struct {
	MatchID, Game string
	Version       int
	// Epochs lists the owners whose segments the replay holds.
	Epochs   []uint64
	LastTick uint64
	// Ticks were run again, and Hashes compared.
	Ticks, Hashes int
	// Missing were never recorded. Skipped were played by another version of the game.
	Missing, Skipped []Stretch
	Damaged          []Damage
	// Builds has a stretch for each build of `rally dev --watch` that played, with its number for a Version.
	// OtherBuilds are those that this binary's code does not repeat.
	Builds      []Stretch
	OtherBuilds []int
	// Rewinds are the ticks that the match went back to, after its owner and standby had died.
	Rewinds []uint64
	// Truncated tells that the file stops short of where its writer would have closed it.
	Truncated bool
	// Ending is nil if the replay stops before the match did.
	Ending *logv1.Ending
}

// Stretch is a run of ticks, both ends included.
type Stretch struct {
	From, To uint64
	// Version is that of the game, in a stretch that was skipped.
	Version int
}

// Damage says why an owner's segment could not be read to its end.
type Damage struct {
	Epoch uint64
	Why   string
}

// Caveats says, a line each, why the replay does not vouch for the whole match.
func (r Report) Caveats() []string {
	var lines []string
	for _, s := range r.Missing {
		lines = append(lines, fmt.Sprintf("ticks %d to %d are missing: they were not recorded", s.From, s.To))
	}
	for _, s := range r.Skipped {
		if s.From <= s.To {
			lines = append(lines, fmt.Sprintf("ticks %d to %d were not checked: version %d of the game played them", s.From, s.To, s.Version))
		}
	}
	for _, s := range r.Builds {
		if slices.Contains(r.OtherBuilds, s.Version) {
			lines = append(lines, fmt.Sprintf("ticks %d to %d were not verified: build %d had other code than this binary, or was not deterministic", s.From, s.To, s.Version))
		}
	}
	for _, d := range r.Damaged {
		lines = append(lines, fmt.Sprintf("the segment of epoch %d was damaged: %q", d.Epoch, d.Why))
	}
	if r.Truncated {
		lines = append(lines, fmt.Sprintf("the file is truncated: it was verified up to its last whole tick, %d", r.LastTick))
	} else if r.Ending == nil {
		lines = append(lines, fmt.Sprintf("the replay stops at tick %d, before the end: the match was still running, or its recording had stopped", r.LastTick))
	}
	return lines
}

// String is the report for a person to read.
func (r Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "match %q: %s version %d, epochs %v\n", r.MatchID, r.Game, r.Version, r.Epochs)
	fmt.Fprintf(&text, "verified %d ticks and %d hashes\n", r.Ticks, r.Hashes)
	for _, s := range r.Builds {
		fmt.Fprintf(&text, "build %d of `rally dev --watch` played ticks %d to %d\n", s.Version, s.From, s.To)
	}
	for _, tick := range r.Rewinds {
		fmt.Fprintf(&text, "went back to tick %d: the ticks that were lost are left out\n", tick)
	}
	if r.Ending != nil {
		reason := strings.ToLower(strings.TrimPrefix(r.Ending.Reason.String(), "REASON_"))
		fmt.Fprintf(&text, "ended at tick %d: %s\n", r.LastTick, strings.ReplaceAll(reason, "_", " "))
	}
	for _, caveat := range r.Caveats() {
		fmt.Fprintln(&text, "note:", caveat)
	}
	return text.String()
}
