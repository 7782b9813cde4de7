package gametest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Step runs a number of ticks, or fewer if the match ends. Those that the game sleeps through cost nothing.
func (m *Match) Step(ticks int) {
	m.t.Helper()
	for last := m.Tick() + uint64(max(ticks, 0)); m.Tick() < last && !m.Ended(); {
		m.must(m.step(last))
	}
}

// Wait is Step for the ticks of some time.
func (m *Match) Wait(d time.Duration) {
	m.t.Helper()
	m.Step(int(m.sim.Ticks(max(d, 0))))
}

// End ends the match from outside in the next tick, as EndMatch or a shutdown would.
func (m *Match) End(reason game.EndReason) {
	m.t.Helper()
	for value := range logv1.Reason_name {
		if sim.ReasonName(logv1.Reason(value)) == string(reason) {
			m.next.Ending = &logv1.Ending{Reason: logv1.Reason(value)}
			m.Step(1)
			return
		}
	}
	m.t.Fatalf("%q is no reason for a match to end", reason)
}

// step runs the next tick in which anything can happen, or else the last.
func (m *Match) step(last uint64) error {
	entry := m.gather(last)
	err := m.run(entry, m.sim.Advance)
	if err != nil && m.options.SurvivePanics {
		err = m.survive(entry, err)
	}
	if err != nil {
		return fmt.Errorf("tick %d: %w", entry.Tick, err)
	}
	m.remember(entry)
	m.deliver(entry.Outcome)
	for _, number := range m.banned {
		if seat := m.sim.Seat(number); seat != nil {
			m.change(vacate(seat, game.Removed))
		}
	}
	m.banned = nil
	return nil
}

func (m *Match) run(entry *logv1.Entry, advance func(*logv1.Entry) error) (err error) {
	if err := advance(entry); err != nil {
		return err
	}
	m.view, err = m.sim.View()
	return err
}

func (m *Match) gather(last uint64) *logv1.Entry {
	entry, life := m.next, sim.LifetimeOf(m.sim.Start().Lifetime, &m.def, game.MaxLifetime, game.MaxLifetime)
	m.next = new(logv1.Entry)
	if m.sim.Asleep() && entry.Ending == nil && len(entry.SeatChanges)+len(entry.Answers) == 0 && (len(entry.Commands) == 0 || !m.sim.Begun()) {
		entry.Slept = min(m.sim.Alarm(&life), last) - m.Tick() - 1
	}
	entry.ReportsStored = m.sim.LastReport()
	m.sim.Prelude(entry)
	entry.Tick, entry.Hash = m.Tick()+1, new(uint32)
	for _, seat := range m.sim.Seats() {
		if seat != nil && m.sim.Expired(seat, &life) {
			change := vacate(seat, game.TimedOut)
			m.sim.Change(change)
			entry.SeatChanges = append(entry.SeatChanges, change)
		}
	}
	if reason, deserted := m.sim.Deserted(&life); deserted {
		entry.Ending = cmp.Or(entry.Ending, &logv1.Ending{Reason: reason})
	}
	entry.Begin = entry.Ending == nil && !m.sim.Begun() && m.sim.Ready()
	if entry.Ending != nil || !entry.Begin && !m.sim.Begun() {
		// Commands wait for the game's first step.
		m.next.Commands, entry.Commands = entry.Commands, nil
		return entry
	}
	m.gatherInputs(entry)
	return entry
}

// survive runs a tick that has failed again, without the cause.
func (m *Match) survive(entry *logv1.Entry, fault error) error {
	rerun := func() (fault, err error) {
		if err := m.rollBack(); err != nil {
			return nil, err
		}
		return m.run(entry, m.sim.Step), nil
	}
	var banned []uint32
	convict := func(culprit sim.Culprit) bool {
		recent := m.faults[culprit.Seat]
		if culprit.Call == 0 && recent.Add(time.Duration(entry.Tick)*(time.Second/time.Duration(m.def.TickRate))) {
			banned = append(banned, culprit.Seat)
		}
		m.faults[culprit.Seat] = recent
		return slices.Contains(banned, culprit.Seat)
	}
	var err error
	for ; fault != nil; fault, err = rerun() {
		switch panicked, _ := errors.AsType[*sim.Fault](fault); {
		case panicked != nil && panicked.InClose:
			entry.SkipClose = true
		case entry.Ending != nil:
			return fault
		default:
			if cured, err := m.sim.Isolate(entry, fault, sim.Isolation{Run: rerun, Convict: convict}); cured || err != nil {
				m.banned = banned
				return err
			}
			entry.Ending = &logv1.Ending{Reason: logv1.Reason_REASON_GAME_ERROR, Detail: fault.Error()}
		}
	}
	return err
}

// rollBack builds the match again as it was after the last tick.
func (m *Match) rollBack() (err error) {
	m.sim, err = m.original()
	for i := 0; i < len(m.history) && err == nil; i++ {
		_, err = m.sim.Replay(m.history[i].entry)
	}
	return err
}

// original is the match before the first tick of its history.
func (m *Match) original() (*sim.Sim, error) {
	if m.origin == nil {
		return sim.New(m.def, m.sim.Start())
	}
	return sim.Restore(m.def, m.origin)
}
