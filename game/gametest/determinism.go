package gametest

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/inspect"
	"github.com/rally/rally/internal/sim/view"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const (
	// clockJump moves every field of the fake clock between two ticks.
	clockJump = 25*time.Hour + time.Minute + time.Second + time.Millisecond
	// retries is how often a run must come out the same before chance is ruled out. Go ranges over
	// a map of two keys in the same order seven times in eight.
	retries = 64
)

// CheckDeterminism runs the ticks so far again, and fails the test at the first whose save, view
// or events differ. Before each tick the game is saved and loaded into a new state, and the clock
// jumps. So it finds a game that ranges over a map, reads the clock or leaves a field out of its
// save, provided that the ticks reached that code. It cannot be called inside synctest.Test.
func (m *Match) CheckDeterminism() {
	m.t.Helper()
	m.must(m.checkDeterminism())
}

func (m *Match) checkDeterminism() error {
	if len(m.history) == 0 {
		return errors.New("no tick has run, so there is nothing to check")
	}
	tick, err := m.rerunUnderFakeClock(m.history, true)
	if err == nil {
		return nil
	}
	failed := max(slices.IndexFunc(m.history, func(past pastTick) bool { return past.entry.Tick == tick }), 0)
	found, _ := errors.AsType[differs](err)
	return fmt.Errorf("%s is not deterministic: at tick %d %w. %s%s", m.def.Name, tick, err, m.diagnose(m.history[:failed+1]), found.fields)
}

// diagnose takes away one suspect at a time, from ticks that are known to go wrong.
func (m *Match) diagnose(ticks []pastTick) string {
	for range retries {
		if _, err := m.rerun(ticks, false, func() {}); err != nil {
			return "Two plain runs differ: look for a range over a map, the clock, a global variable, or random numbers not from Tick.Rand"
		}
	}
	if _, err := m.rerunUnderFakeClock(ticks, false); err != nil {
		return "It depends on the clock: count ticks instead"
	}
	return "It goes wrong only after a save and a load: look for a field that Save or Load leaves out, a View that changes the state, or scenery that changed without its version"
}

func (m *Match) rerunUnderFakeClock(ticks []pastTick, reload bool) (tick uint64, err error) {
	// The fake clock overflows in 2262, so long matches take smaller jumps.
	jump := min(clockJump, 200*365*24*time.Hour/time.Duration(len(ticks)))
	synctest.Test(m.t, func(*testing.T) {
		tick, err = m.rerun(ticks, reload, func() { time.Sleep(jump) })
	})
	return tick, err
}

// rerun returns the first tick that differs, and how.
func (m *Match) rerun(ticks []pastTick, reload bool, wait func()) (uint64, error) {
	match, err := m.original()
	if err != nil {
		return 1, err
	}
	var checkpoint []byte
	for _, past := range ticks {
		wait()
		if reload && checkpoint != nil {
			match, err = sim.Restore(m.def, checkpoint)
		}
		if err == nil {
			checkpoint, err = past.repeat(match)
		}
		if err != nil {
			return past.entry.Tick, err
		}
	}
	return 0, nil
}

// differs is how a second run of a tick departs from the first.
type differs struct {
	what   string
	fields inspect.Differences
}

func (d differs) Error() string { return d.what }

// kept compares only a tick whose save and view there was room for.
func (past pastTick) kept(compare func() inspect.Differences) inspect.Differences {
	if past.view == nil {
		return nil
	}
	return compare()
}

// repeat runs the tick again, and returns the checkpoint after it.
func (past pastTick) repeat(match *sim.Sim) ([]byte, error) {
	diverged, err := match.Replay(past.entry)
	if err != nil {
		return nil, err
	}
	if hash, _ := match.Hash(); hash != *past.entry.Hash { // Replay has saved without error
		save, _ := match.Save()
		return nil, differs{"its save differs", past.kept(func() inspect.Differences { return inspect.CompareSaves(past.save, save) })}
	} else if diverged {
		return nil, differs{"its events, calls or result differ", inspect.CompareOutcomes(match.Schema(), past.entry.Outcome, match.Redone())}
	}
	checkpoint, err := match.Checkpoint()
	if err != nil {
		return nil, err
	}
	seen, err := match.View()
	if err == nil && hashView(seen) != past.viewHash {
		err = differs{"its view differs", past.kept(func() inspect.Differences { return inspect.CompareViews(match.Schema(), past.view, seen) })}
	}
	return checkpoint, err
}

// hashView covers each entity, and who may see it.
func hashView(v *view.View) (hash uint32) {
	for entity := range v.All {
		hash += entity.Term
		if entity.VisibleTo != nil {
			hash += view.Term(entity.ID, fmt.Append(nil, *entity.VisibleTo))
		}
	}
	return hash
}

// maxKept bounds the bytes of the saves and views that a match keeps, to show how they differ.
const maxKept = 64 << 20

func (m *Match) remember(entry *logv1.Entry) {
	past := pastTick{entry: entry, viewHash: hashView(m.view)}
	if save, err := m.sim.Save(); err == nil && m.keptBytes < maxKept {
		const perEntity = 200
		past.save, past.view, m.keptBytes = slices.Clone(save), m.view, m.keptBytes+len(save)+perEntity*m.view.Len()
	}
	m.history = append(m.history, past)
}
