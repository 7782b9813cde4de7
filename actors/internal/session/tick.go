package session

import (
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim/view"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// reportInterval is the longest that a match is silent to a client that does not know of sleep.
	reportInterval = 100 * time.Millisecond
	// When messages use up the budget, a snapshot of minSnapshot bytes still leaves this often.
	maxSnapshotGap = 250 * time.Millisecond
	minSnapshot    = 256
	// Samples of link quality are taken ten times a second, and passed on less often.
	samplesPerStatus = 5
	samplesPerMetric = 10
)

// Tick is a tick that has just run.
type Tick struct {
	Number uint64
	// Due is when it should have begun.
	Due time.Duration
	// View is nil unless a snapshot is due at the full rate.
	View *view.View
	// MissedInputs counts from the link's admission.
	MissedInputs uint64
	// Asleep tells that no tick follows until something happens.
	Asleep bool
}

type tickTracker struct {
	// running tells that a tick follows within a period, and asleep that none does though the match goes on.
	running, asleep bool
	missedInputs    uint64
	// final is the view of a match that is asleep. No later snapshot would make up for its loss.
	final        *view.View
	last         uint64
	due, period  time.Duration
	nextReport   time.Duration
	lastSnapshot time.Duration
	// partial is that of the last snapshot.
	partial bool
	// skipped is the sixths of a snapshot that the level has held back.
	skipped int
}

// Tick sends the tick's packet: the snapshot, the input report, and whatever waits for a ride.
func (c *Connection) Tick(tick Tick, now time.Duration) {
	c.advance(now)
	if c.state != seated {
		return
	}
	c.ticks.running, c.ticks.last, c.ticks.due = !c.finished && !tick.Asleep, tick.Number, tick.Due
	c.ticks.missedInputs = tick.MissedInputs
	c.setAsleep(tick)
	c.measure()

	sendView := tick.View != nil && (tick.Asleep || c.snapshotTurn())
	sendReport := sendView || c.now+c.ticks.period > c.ticks.nextReport
	if !sendReport && !c.conn.Eager(c.now) {
		return
	}
	work := borrow()
	defer work.release()
	if sendReport {
		c.addReport(work)
	}
	if sendView {
		c.sendSnapshot(work, tick.View)
	} else {
		c.send(work)
	}
}

func (c *Connection) addReport(work *scratch) {
	c.fillReport(&work.report, c.ticks.missedInputs)
	work.envelope.Report = &work.report
	c.ticks.nextReport = c.now + reportInterval
}

// snapshotTurn thins the snapshots to the level's share, and to what the budget can carry.
func (c *Connection) snapshotTurn() bool {
	const whole = 6
	c.ticks.skipped += whole - c.meter.Level().SnapshotSixths()
	if c.ticks.skipped >= whole {
		c.ticks.skipped -= whole
		return false
	}
	if c.conn.Allowance(c.now) <= 0 && c.now < c.ticks.lastSnapshot+maxSnapshotGap {
		c.metrics.Drops.Inc(dropSnapshot)
		return false
	}
	return true
}

func (c *Connection) sendSnapshot(work *scratch, v *view.View) {
	viewer := snapshot.Viewer{Seat: game.Seat(c.welcome.Seat), Team: int(c.welcome.Team)}
	if c.welcome.Spectator {
		viewer.Seat = game.Spectator
	}
	allowance := c.conn.Allowance(c.now)
	if c.outbox.Len() > 0 {
		allowance /= 2 // the rest is for the messages
	}
	limits := snapshot.Limits{Bytes: max(allowance, minSnapshot), ThinLow: c.meter.Level() >= quality.Poor}
	if c.ticks.asleep {
		limits.ThinLow, limits.Final = false, !c.knowsSleep()
	}
	var header snapshot.Header
	header, work.body = c.encoder.Encode(work.body[:0], v, viewer, limits)
	c.ticks.lastSnapshot, c.ticks.partial = c.now, header.Partial

	fragments := reliable.Fragments(len(work.body))
	for i := range fragments {
		work.snapshot = wirev1.Snapshot{
			Epoch: c.welcome.Epoch, Tick: header.Tick, BaseTick: header.Base, Hash: header.Hash,
			Revision: header.Revision, Partial: header.Partial, Body: reliable.Fragment(work.body, i),
		}
		if fragments > 1 {
			work.snapshot.Fragment, work.snapshot.Fragments = uint32(i), uint32(fragments)
		}
		work.envelope.Snapshot = &work.snapshot
		c.send(work)
	}
}

func (c *Connection) measure() {
	before := c.meter.Level()
	if !c.meter.Update(&c.settings.Quality, c.conn, c.now) {
		return
	}
	level := c.meter.Level()
	if level != before {
		c.metrics.LevelChanges.Inc(level.String())
		c.sendStatus(c.status.Standby)
	}
	if level != before || c.samples%samplesPerStatus == 0 {
		c.port.Measured(c.meter.Reading(), level, level != before)
	}
	c.samples++
	if c.samples%samplesPerMetric == 0 {
		reading := c.meter.Reading()
		c.metrics.RTT.Observe(reading.RTT)
		c.metrics.Loss.Observe(reading.Loss)
		c.countResends()
	}
}

func (c *Connection) countResends() {
	resends := c.conn.Counts().Resends
	c.metrics.Resends.Add(int(resends - c.resends))
	c.resends = resends
}
