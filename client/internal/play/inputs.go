package play

import (
	"bytes"
	"math"
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// A packet repeats the newest minInputs, and up to maxInputs under loss. The server reads no more.
	minInputs = 4
	maxInputs = 8
	// missTarget is the share of inputs that loss may make late.
	missTarget = 0.002
	// Until a link has settled warmUpPackets, its loss is unknown, and taken to need warmUpTicks.
	warmUpPackets = 150
	warmUpTicks   = 2
)

// measures is what is known of a link's delay and loss. A *reliable.Conn has them.
type measures interface {
	RTT() time.Duration
	Loss() float64
	Copies() int
	Counts() reliable.Counts
}

// inputs turns what the player holds down into one input a tick, each just early enough to make its
// tick on the server. The zero value makes none until it has a clock.
type inputs struct {
	// held is replaced and never changed, since the history shares it.
	held []byte
	// viewTick is the tick that was on screen when held was set, or zero.
	viewTick uint64
	// stopped is for good, and asleep for as long as the match is.
	stopped, asleep bool
	compact         bool

	clock   clock
	history history

	// reportedTick and reportedMisses are from the newest report on this link.
	reportedTick, reportedMisses uint64
	// sent and missed are totals over all links.
	sent, missed uint64
}

// newEpoch forgets all that rested on the old owner's clock.
func (in *inputs) newEpoch(ticks timeline) {
	in.clock = clock{timeline: ticks}
	in.history.clear()
}

func (in *inputs) newLink(features reliable.Features) {
	in.reportedTick, in.reportedMisses, in.compact = 0, 0, features.Has(wirev1.Feature_FEATURE_DELTAS)
}

func (in *inputs) hold(data []byte, viewTick uint64) {
	if !bytes.Equal(data, in.held) {
		in.held = bytes.Clone(data)
	}
	in.viewTick = viewTick
}

func (in *inputs) running() bool {
	return len(in.held) > 0 && in.clock.set && !in.stopped && !in.asleep
}

// deadline is when advance next has an input to make.
func (in *inputs) deadline() time.Duration {
	if !in.running() {
		return reliable.Never
	}
	return in.clock.deadline()
}

// advance files the held input under each tick that has come, and returns how many have.
func (in *inputs) advance(now time.Duration) uint64 {
	if now < in.deadline() {
		return 0
	}
	from, to := in.clock.advance(now)
	// After a short stall of the client's own, the ticks that it skipped may still be in time.
	if to-from >= maxInputs {
		from = to
	}
	for tick := from; tick <= to; tick++ {
		made := input{data: in.held, origin: in.clock.origin}
		if in.viewTick != 0 && in.viewTick < tick {
			made.viewLag = uint8(min(tick-in.viewTick, math.MaxUint8))
		}
		in.history.add(tick, made)
	}
	in.clock.slew()
	return to - from + 1
}

// send returns the inputs for a packet, of which so many are new.
func (in *inputs) send(fresh uint64, link measures, round uint32) *wirev1.Inputs {
	in.sent += fresh
	return in.history.newest(min(minInputs+link.Copies()-1, maxInputs), round, in.compact)
}

// applyReport steers the clock by the server's word on how early inputs arrive.
func (in *inputs) applyReport(report *wirev1.InputReport, link measures, now time.Duration) {
	if report.Tick <= in.reportedTick {
		return
	}
	in.reportedTick = report.Tick
	if report.MissedInputs > in.reportedMisses {
		in.missed += report.MissedInputs - in.reportedMisses
		in.reportedMisses = report.MissedInputs
		if report.EarlyUs >= 0 {
			in.clock.missedUnseen()
		}
	}
	in.clock.measure(report, in.history.find(report.NewestInput), link.RTT(), now)
	// Without inputs there is nothing to keep smooth.
	in.clock.steer(repairTicks(link), in.running(), now)
}

// repairTicks is how many later packets must also be in time for a lost input to be made good.
func repairTicks(link measures) int {
	// Copies knows about bursts, but aims at a tenth of the misses that an input can bear.
	ticks := max(link.Copies()-2, 0)
	if counts := link.Counts(); counts.Acked+counts.Lost < warmUpPackets {
		ticks = max(ticks, warmUpTicks)
	}
	needed, loss := 0, link.Loss()
	for missed := loss; missed > missTarget && needed < maxInputs-1; missed *= loss {
		needed++
	}
	return max(ticks, needed)
}
