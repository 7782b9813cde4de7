package sim

import (
	"maps"
	"slices"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// listing is what a game says of its match to those who look for one.
type listing struct {
	locked bool
	// labels is replaced and never changed, since it crosses to other goroutines.
	labels map[string]string
	// removed has the last players whose seats were taken away, and is replaced in the same way. No step
	// depends on it, so checkpoints leave it out.
	removed []string
}

// RemovedPlayers lists, oldest first, the last players who were removed since the match was loaded.
func (s *Sim) RemovedPlayers() []string { return s.listing.removed }

func (l *listing) noteRemoved(playerID string) {
	l.removed = slices.Concat(l.removed[max(len(l.removed)+1-game.MaxSeats, 0):], []string{playerID})
}

// Locked tells that the match takes no more players.
func (s *Sim) Locked() bool { return s.listing.locked }

// Labels are the match's. Callers only read them, and may keep them.
func (s *Sim) Labels() map[string]string { return s.listing.labels }

// relock keeps only a change, since a game may say the same in every step.
func (l *listing) relock(open *bool) *bool {
	if open == nil || *open != l.locked {
		return nil
	}
	return open
}

// changesTo lists, by key, what turns the labels into others.
func (l *listing) changesTo(labels map[string]string) (changes []*logv1.Label) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(labels)), maps.Keys(l.labels))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if labels[key] != l.labels[key] {
			changes = append(changes, &logv1.Label{Key: key, Value: labels[key]})
		}
	}
	return changes
}

func (l *listing) relabel(changes []*logv1.Label) {
	if len(changes) == 0 {
		return
	}
	labels := make(map[string]string, len(l.labels)+len(changes))
	maps.Copy(labels, l.labels)
	for _, change := range changes {
		labels[change.Key] = change.Value
		if change.Value == "" {
			delete(labels, change.Key)
		}
	}
	l.labels = labels
}

func (l *listing) stored() []*logv1.Label { return new(listing).changesTo(l.labels) }
