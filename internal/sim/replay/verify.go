package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/inspect"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// ErrOtherGame means that the game that made a replay, in that version, is not at hand.
var ErrOtherGame = errors.New("the replay is from another game or version")

// DivergedError says where a game did something other than what was recorded.
type DivergedError struct {
	// Tick is the first whose events or hash differ.
	Tick uint64
	// Agreed is the last tick at which the state is known to have been the same. Hashes are
	// periodic, so the cause may lie in any tick after it.
	Agreed uint64
	// Cause is set if the game failed outright.
	Cause error
	// Outcome is how the game's events and the like differ in Tick. State is how its state does at
	// StateTick, the first from Tick on at which the replay has it.
	Outcome, State inspect.Differences
	StateTick      uint64
}

func (e *DivergedError) Error() string {
	text := fmt.Sprintf("tick %d differs from the recording (the state last agreed at tick %d)", e.Tick, e.Agreed)
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	text += e.Outcome.String()
	if len(e.State) > 0 {
		text += fmt.Sprintf("\nat tick %d, the state differs in:%s", e.StateTick, e.State)
	}
	return text
}

// Verify runs a replay again. A file that was cut off verifies up to its last whole tick. The
// report covers what was read, even with an error.
func Verify(file io.Reader, games []game.Definition) (Report, error) {
	r, err := newReader(file)
	v := verifier{games: games}
	for err == nil {
		var next record
		if next, err = r.next(); err == nil {
			err = v.take(next)
		}
	}
	if diverged, ok := errors.AsType[*DivergedError](err); ok && diverged.Cause == nil && diverged.StateTick == 0 {
		v.runOn(r, diverged)
	}
	v.Truncated = errors.Is(err, ErrTruncated)
	switch {
	case !v.Truncated && !errors.Is(err, io.EOF):
		return v.Report, err
	case v.Game == "" && v.Truncated:
		return v.Report, fmt.Errorf("%w, before its first checkpoint", err)
	case v.Game == "":
		return v.Report, fmt.Errorf("%w: it has no checkpoint", ErrCorrupt)
	case v.otherBuild != nil && v.Ticks == 0:
		return v.Report, v.otherBuild
	case v.Version == 0:
		return v.Report, v.otherVersion
	}
	return v.Report, nil
}

type verifier struct {
	Report
	games []game.Definition
	// match is nil in a stretch that another version of the game played.
	match            *sim.Sim
	otherVersion     error
	agreed, timeline uint64
	// build is that of `rally dev --watch` in this stretch, before which the report was atBuild.
	build      uint32
	atBuild    Report
	otherBuild error
}

// runOn follows a divergence to the next checkpoint, since between those a replay has only hashes.
func (v *verifier) runOn(r *reader, diverged *DivergedError) {
	for next, err := r.next(); err == nil; next, err = r.next() {
		switch entry := new(logv1.Entry); {
		case next.kind == kindCheckpoint:
			if checkpoint, err := sim.DecodeCheckpoint(next.data); err == nil && checkpoint.Tick == v.match.Tick() {
				v.compareState(checkpoint, diverged)
			}
			return
		case next.kind == kindEntry && entry.UnmarshalVT(next.data) == nil:
			if _, err := v.match.Replay(entry); err != nil {
				return
			}
		}
	}
}

func (v *verifier) compareState(recorded *logv1.Checkpoint, diverged *DivergedError) {
	if save, err := v.match.Save(); err == nil {
		diverged.State, diverged.StateTick = inspect.CompareSaves(recorded.Save, save), recorded.Tick
	}
}

func (v *verifier) take(r record) error {
	switch r.kind {
	case kindOwner:
		v.Epochs = append(v.Epochs, r.number)
	case kindNote:
		v.Damaged = append(v.Damaged, Damage{r.number, string(r.data)})
	case kindCheckpoint:
		return v.takeCheckpoint(r.data)
	case kindEntry:
		return v.takeEntry(r.data)
	}
	return nil
}

func (v *verifier) takeCheckpoint(encoded []byte) error {
	checkpoint, err := sim.DecodeCheckpoint(encoded)
	if err != nil {
		return err
	}
	if checkpoint.Tick < v.LastTick || v.Game != "" && checkpoint.Start.MatchId != v.MatchID {
		return fmt.Errorf("%w: the checkpoint of tick %d is out of place", ErrCorrupt, checkpoint.Tick)
	}
	i := slices.IndexFunc(v.games, func(def game.Definition) bool { return def.Name == checkpoint.Start.Game })
	if i < 0 {
		return fmt.Errorf("%w: this binary has no game %q; verify it with the binary that hosted the match", ErrOtherGame, checkpoint.Start.Game)
	}
	def, version := v.games[i], cmp.Or(v.games[i].Version, 1)
	sameVersion := int(checkpoint.Version) == version
	if checkpoint.Tick > v.LastTick {
		v.Missing = append(v.Missing, Stretch{From: v.LastTick + 1, To: checkpoint.Tick})
	} else if v.match != nil && sameVersion && checkpoint.DevBuild == v.build {
		// The next owner must have begun from the very state that the last one left.
		if hash, err := v.match.Hash(); err != nil || hash != checkpoint.Hash {
			diverged := &DivergedError{Tick: checkpoint.Tick, Agreed: v.agreed, Cause: err}
			v.compareState(checkpoint, diverged)
			return diverged
		}
		v.Hashes++
	}
	if v.Game != "" && checkpoint.Timeline > v.timeline {
		v.Rewinds = append(v.Rewinds, checkpoint.Tick)
	}
	v.timeline = checkpoint.Timeline
	v.MatchID, v.Game, v.Ending = checkpoint.Start.MatchId, def.Name, checkpoint.Ending
	v.LastTick, v.agreed, v.match = checkpoint.Tick, checkpoint.Tick, nil
	if checkpoint.DevBuild != v.build {
		v.build, v.atBuild = checkpoint.DevBuild, v.Report
		v.Builds = append(v.Builds, Stretch{From: checkpoint.Tick + 1, To: checkpoint.Tick, Version: int(v.build)})
	}
	if !sameVersion {
		v.otherVersion = fmt.Errorf("%w: %s version %d made it, and this binary has version %d", ErrOtherGame, def.Name, checkpoint.Version, version)
		v.Skipped = append(v.Skipped, Stretch{checkpoint.Tick + 1, checkpoint.Tick, int(checkpoint.Version)})
		return nil
	}
	v.Version = version
	if slices.Contains(v.OtherBuilds, int(v.build)) {
		return nil
	}
	if v.match, err = sim.Restore(def, encoded); err != nil && v.build != 0 {
		v.passOverBuild(err)
		return nil
	}
	return err
}

// passOverBuild takes back what was verified of a build that turns out to have had other code. Nothing but
// running it tells whether it had, since builds need not differ in their versions.
func (v *verifier) passOverBuild(cause error) {
	v.match, v.Ticks, v.Hashes = nil, v.atBuild.Ticks, v.atBuild.Hashes
	v.otherBuild = fmt.Errorf("%w: build %d of `rally dev --watch` played it, and had other code or was not deterministic: %w", ErrOtherGame, v.build, cause)
	v.OtherBuilds = append(v.OtherBuilds, int(v.build))
}

func (v *verifier) takeEntry(encoded []byte) error {
	entry := new(logv1.Entry)
	if entry.UnmarshalVT(encoded) != nil || v.Game == "" || entry.Tick != v.LastTick+entry.Slept+1 {
		return fmt.Errorf("%w: what follows tick %d is not the next tick", ErrCorrupt, v.LastTick)
	}
	if v.build != 0 {
		v.Builds[len(v.Builds)-1].To = entry.Tick
	}
	if v.match != nil {
		if err := v.play(entry); err != nil && v.build == 0 {
			return err
		} else if err != nil {
			v.passOverBuild(err)
		}
	} else if !slices.Contains(v.OtherBuilds, int(v.build)) {
		v.Skipped[len(v.Skipped)-1].To = entry.Tick
	}
	v.LastTick, v.Ending = entry.Tick, cmp.Or(entry.Ending, entry.Outcome.GetEnding())
	return nil
}

func (v *verifier) play(entry *logv1.Entry) error {
	if diverged, err := v.match.Replay(entry); diverged || err != nil {
		found := &DivergedError{Tick: entry.Tick, Agreed: v.agreed, Cause: err}
		if err == nil {
			found.Outcome = inspect.CompareOutcomes(v.match.Schema(), entry.Outcome, v.match.Redone())
		}
		return found
	}
	v.Ticks++
	if entry.Hash != nil {
		v.Hashes++
		v.agreed = entry.Tick
	}
	return nil
}
