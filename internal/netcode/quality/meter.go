package quality

import (
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
)

// minPackets keeps one loss among a new or idle link's few packets from reading as a high rate.
const minPackets = 30

// Source is what a Meter samples. A *reliable.Conn is one.
type Source interface {
	RTT() time.Duration
	Jitter() time.Duration
	Counts() reliable.Counts
}

// Meter follows one link. The zero value is ready, and Good.
type Meter struct {
	samples []sample
	oldest  int
	sum     sample
	due     time.Duration
	counts  reliable.Counts
	level   Level
}

type sample struct {
	rtt, jitter time.Duration
	acked, lost int32
}

func (s *sample) add(other sample, sign int32) {
	s.rtt += other.rtt * time.Duration(sign)
	s.jitter += other.jitter * time.Duration(sign)
	s.acked += other.acked * sign
	s.lost += other.lost * sign
}

// Update takes a sample if one is due, and reports whether it did. Call it on every tick or packet.
func (m *Meter) Update(settings *Settings, source Source, now time.Duration) bool {
	if now < m.due {
		return false
	}
	counts := source.Counts()
	if counts.Acked == 0 {
		return false
	}
	// Keep to the schedule, unless a whole sample has been missed.
	m.due += settings.Interval
	if m.due <= now {
		m.due = now + settings.Interval
	}
	next := sample{
		rtt: source.RTT(), jitter: source.Jitter(),
		acked: int32(counts.Acked - m.counts.Acked), lost: int32(counts.Lost - m.counts.Lost),
	}
	m.counts = counts
	m.sum.add(next, 1)
	if len(m.samples) < max(settings.Samples, 1) {
		m.samples = append(m.samples, next)
	} else {
		m.sum.add(m.samples[m.oldest], -1)
		m.samples[m.oldest] = next
		m.oldest = (m.oldest + 1) % len(m.samples)
	}
	m.level = settings.Decide(m.level, settings.Score(m.Reading()))
	return true
}

// Reading averages the samples held.
func (m *Meter) Reading() Reading {
	count := time.Duration(max(len(m.samples), 1))
	return Reading{
		RTT: m.sum.rtt / count, Jitter: m.sum.jitter / count,
		Loss: float64(m.sum.lost) / float64(max(m.sum.acked+m.sum.lost, minPackets)),
	}
}

// Level is the verdict after the last sample.
func (m *Meter) Level() Level { return m.level }
