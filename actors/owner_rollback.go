package actors

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// This many panics within the window end a match.
const (
	maxPanics   = 3
	panicWindow = 10 * time.Second
)

// maxDetail bounds how much of a game's error goes into a result.
const maxDetail = 512

// step runs the gathered entry. If the game fails, the match goes back to the last good tick and
// runs this one without what players put in. It reports false if the match had to be aborted.
func (o *owner) step() (stepResult, bool) {
	err := o.sim.Advance(&o.entry.Entry)
	for {
		var result stepResult
		if err == nil {
			result, err = o.observe()
		}
		if err == nil {
			return result, !o.match.stopped.Load()
		}
		o.reportFault(err)
		wasLast := o.entry.Ending != nil
		o.sim.Reject(&o.entry.Entry)
		if o.tooManyPanics() {
			o.end(logv1.Reason_REASON_GAME_ERROR, describe(err))
			o.entry.Hash = nil
		}
		if !wasLast {
			err = o.rollBack()
		}
		if err != nil {
			o.match.abort(&logv1.Ending{Reason: logv1.Reason_REASON_GAME_ERROR, Detail: describe(err)})
			return result, false
		}
		err = o.sim.Step(&o.entry.Entry)
	}
}

func (o *owner) reportFault(err error) {
	var stack []byte
	if fault, ok := errors.AsType[*sim.Fault](err); ok {
		stack = fault.Stack
	}
	o.host.metrics.GamePanics.Inc()
	o.match.log.Error("tick rolled back", "tick", o.entry.Tick, "error", err, "stack", string(stack))
	o.trace("tick.rollback", 0, telemetry.Int("tick", o.entry.Tick), telemetry.String("error", describe(err)))
}

func (o *owner) tooManyPanics() bool {
	now := time.Now()
	o.panics = append(slices.DeleteFunc(o.panics, func(at time.Time) bool { return now.Sub(at) > panicWindow }), now)
	return len(o.panics) >= maxPanics
}

func (o *owner) rollBack() error {
	restored, err := sim.Restore(o.match.definition, o.history.checkpoint)
	if err != nil {
		return err
	}
	o.sim = restored
	return o.replay(o.history.entries())
}

// recoverFromCrash mends the owner after a panic outside the game. What was half done is dropped,
// and each client resumes, which sends its commands again.
func (o *owner) recoverFromCrash() {
	if o.sim == nil {
		return
	}
	if err := o.rollBack(); err != nil {
		o.match.abort(&logv1.Ending{Reason: logv1.Reason_REASON_GAME_ERROR, Detail: describe(err)})
		return
	}
	// The answers of a tick that was logged have been used, and lockstep clients would run them again.
	if o.entry.Tick > o.sim.Tick() {
		o.answers = append(o.answers, o.entry.Answers...)
	}
	o.next, o.entry.Answers = release{}, nil
	o.awaitedSince, o.round = o.sim.Tick(), o.currentRound()
	o.failIntents(ErrBusy)
	o.resetSeats()
	o.match.tellChannels(&dismissed{})
	o.ticker.by(time.Now())
}

func describe(err error) string {
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), maxDetail)], "")
}
