package cluster

import (
	"bytes"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// lagSampleEvery, in ticks, keeps the clock off most of the tick path.
const lagSampleEvery = 32

// journal is a hosted match's actors.Journal. It runs on the match's tick, so it takes only locks
// that are the match's own, and that of the queue to its standby.
type journal struct{ match *hosted }

func (j journal) Append(tick uint64, entry []byte, urgent bool) {
	if tick%lagSampleEvery == 0 && j.match.get().wanted.Record.GetStandby() != 0 {
		j.match.lag.appended(tick)
	}
	j.match.owner.Ledger().Append(tick, bytes.Clone(entry), urgent)
}

func (j journal) Checkpoint(tick uint64, checkpoint []byte) {
	j.match.owner.Ledger().Checkpoint(tick, checkpoint)
}

func (j journal) SeatsChanged() { j.match.leaveWord(func(s *hostedState) { s.seatChanges++ }) }

func (j journal) Ended(tick uint64, ending *logv1.Ending) {
	// The two enums have the same numbers.
	result := newResult(storev1.EndReason(ending.GetReason()), ending.GetDetail())
	result.Data = ending.GetData()
	j.match.leaveWord(func(s *hostedState) { s.result, s.endedAt = result, tick })
}

func newResult(reason storev1.EndReason, detail string) *storev1.Result {
	return &storev1.Result{Reason: reason, Detail: strings.ToValidUTF8(detail, "?"), EndedUnixMs: time.Now().UnixMilli()}
}

// noJournal is for a match that is built only to see that it can be.
type noJournal struct{}

func (noJournal) Append(uint64, []byte, bool) {}
func (noJournal) Checkpoint(uint64, []byte)   {}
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
