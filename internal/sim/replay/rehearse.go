package replay

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const (
	// ticksBeyond are run after the recorded ones, and lookEvery is how often the game is viewed and saved.
	ticksBeyond = 120
	lookEvery   = 30
)

// StrandedError means that there is no game which could take a match.
type StrandedError struct {
	Game  string
	Seats int
}

func (e StrandedError) Error() string {
	return fmt.Sprintf("there is no game %q for %d seats any more", e.Game, e.Seats)
}

// Rehearse has new code play a running match from its replay's last checkpoint, for as long as goOn holds, and
// says how the code failed.
func Rehearse(file io.Reader, games []game.Definition, goOn func() bool) error {
	encoded, entries := lastStretch(file)
	header, err := sim.CheckpointHeader(encoded)
	if err != nil {
		return nil //nolint:nilerr // Nothing has been recorded yet, which is no fault of the code's.
	}
	i := slices.IndexFunc(games, func(def game.Definition) bool { return def.Name == header.Start.Game })
	if i < 0 || games[i].MaxSeats < int(header.Start.MaxSeats) {
		return StrandedError{header.Start.Game, int(header.Start.MaxSeats)}
	}
	match, _, err := sim.Reload(games[i], encoded, math.MaxUint32)
	if err != nil {
		return err
	}
	entries = append(entries, slices.Repeat([]*logv1.Entry{{}}, ticksBeyond)...)
	for i, entry := range entries {
		if match.Ending() != nil || !goOn() {
			break
		}
		if err = match.Rehearse(entry); err == nil && i%lookEvery == 0 && match.Begun() {
			_, viewErr := match.View()
			_, saveErr := match.Hash()
			err = errors.Join(viewErr, saveErr)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lastStretch reads as far as it can.
func lastStretch(file io.Reader) (checkpoint []byte, entries []*logv1.Entry) {
	r, err := newReader(file)
	for err == nil {
		var next record
		next, err = r.next()
		entry := new(logv1.Entry)
		switch {
		case err != nil:
		case next.kind == kindCheckpoint:
			checkpoint, entries = slices.Clone(next.data), nil
		case next.kind == kindEntry && entry.UnmarshalVT(next.data) == nil:
			entries = append(entries, entry)
		}
	}
	return checkpoint, entries
}
