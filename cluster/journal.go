package cluster

import (
	"bytes"
	"cmp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// lagSampleEvery, in ticks, keeps the clock off most of the tick path.
const lagSampleEvery = 32

// journal is a hosted match's actors.Journal. It runs on the match's tick, so it takes only locks
// that are the match's own, and that of the queue to its standby.
type journal struct {
	match     *hosted
	nodes     *addressBook
	probation replica.Probation
	// began is when the first tick ran. commanded has the seats whose commands have run since.
	began     time.Time
	commanded [game.MaxSeats]bool
	// announced is set while the standby knows of a tick that has yet to be appended.
	announced bool
}

func (j *journal) Stepping(entry *logv1.Entry) {
	j.announced = j.probation != replica.NoProbation && j.risky(entry)
	if j.announced {
		j.match.owner.Ledger().Stepping()
	}
}

func (j *journal) risky(entry *logv1.Entry) (risky bool) {
	if j.probation == replica.FirstTicks {
		j.began = cmp.Or(j.began, time.Now())
		risky = time.Since(j.began) < replica.ProbationTime
	}
	for _, command := range entry.GetCommands() {
		risky = risky || !j.commanded[command.GetSeat()]
		j.commanded[command.GetSeat()] = true
	}
	return risky
}

func (j *journal) Stuck() { j.match.owner.Ledger().Stuck() }

func (j *journal) Append(tick uint64, entry []byte, urgent bool) {
	if tick%lagSampleEvery == 0 && j.match.get().wanted.Record.GetStandby() != 0 {
		j.match.lag.appended(tick)
	}
	j.match.keeper.noteChange()
	ledger := j.match.owner.Ledger()
	ledger.Append(tick, bytes.Clone(entry), urgent || j.announced)
	if j.announced {
		// Until the standby has the entry, a death would be held against this match.
		ledger.Flush()
	}
}

func (j *journal) Checkpoint(tick uint64, checkpoint []byte) {
	j.match.owner.Ledger().Checkpoint(tick, checkpoint)
}

func (j *journal) SeatsChanged() { j.match.seatsChanged() }

func (j *journal) Report(report *logv1.Report) {
	j.match.leaveWord(func(s *hostedState) { s.reports = append(s.reports, report) })
}

func (j *journal) Resting(resting bool) { j.match.keeper.noteResting(resting) }
func (j *journal) CanSkip() bool        { return j.nodes.allSleep.Load() }

func (j *journal) Ended(tick uint64, ending *logv1.Ending) { j.match.conclude(tick, ending) }

func (h *hosted) conclude(tick uint64, ending *logv1.Ending) {
	// The two enums have the same numbers.
	result := newResult(storev1.EndReason(ending.GetReason()), ending.GetDetail())
	result.Data = ending.GetData()
	h.leaveWord(func(s *hostedState) { s.result, s.endedAt = result, tick })
}

func newResult(reason storev1.EndReason, detail string) *storev1.Result {
	return &storev1.Result{Reason: reason, Detail: strings.ToValidUTF8(detail, "?"), EndedUnixMs: time.Now().UnixMilli()}
}

// noJournal is for a match that is built only to see that it can be.
type noJournal struct{}

func (noJournal) Stepping(*logv1.Entry)       {}
func (noJournal) Stuck()                      {}
func (noJournal) Append(uint64, []byte, bool) {}
func (noJournal) Checkpoint(uint64, []byte)   {}
func (noJournal) Report(*logv1.Report)        {}
func (noJournal) Resting(bool)                {}
func (noJournal) CanSkip() bool               { return false }
func (noJournal) SeatsChanged()               {}
func (noJournal) Ended(uint64, *logv1.Ending) {}

// lagSampler times one tick at a time, from its append to its commit.
type lagSampler struct {
	into *telemetry.Durations
	// tick is 0 between samples. Only then may at be written.
	tick atomic.Uint64
	at   time.Time
}

func (l *lagSampler) appended(tick uint64) {
	if l.tick.Load() == 0 {
		l.at = time.Now()
		l.tick.Store(tick)
	}
}

func (l *lagSampler) committed(tick uint64) {
	if sampled := l.tick.Load(); sampled != 0 && tick >= sampled {
		l.into.Observe(time.Since(l.at))
		l.tick.Store(0)
	}
}
