package owner

import (
	"time"

	"github.com/rally/rally/internal/sim/view"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// recipients is who is being sent what happens at each seat. It changes when a tick commits, and
// seats when it runs, so it lags: a client is sent all that was for it before it is let go.
type recipients struct {
	channels Channels
	// bySeat has the zero recipient where no client is attached.
	bySeat []recipient
	// last is the newest update that has a view or began a sleep. It spares a client that is attached
	// the wait for the next, and is zero while one is about to follow.
	last Update
}

type recipient struct {
	holder     Holder
	session    uint64
	connection Connection
	quality    LinkQuality
}

// of is nil unless the holder's client is attached.
func (r *recipients) of(who Holder) *recipient {
	if who.Seat < 0 || int(who.Seat) >= len(r.bySeat) {
		return nil
	}
	if to := &r.bySeat[who.Seat]; to.connection != nil && to.holder == who {
		return to
	}
	return nil
}

func (r *recipients) empty() bool {
	for i := range r.bySeat {
		if r.bySeat[i].connection != nil {
			return false
		}
	}
	return true
}

// attach grants a claim.
func (r *recipients) attach(claim *Claim, answer *Attached) {
	to := &r.bySeat[claim.Holder.Seat]
	if to.holder != claim.Holder || to.session != claim.Session {
		*to = recipient{holder: claim.Holder, session: claim.Session}
	}
	to.connection = claim.Connection
	if r.last.Asleep || r.last.View != nil && r.last.Tick >= answer.Welcome.Tick {
		answer.Last = new(r.last)
	}
	r.channels.Tell(claim.Holder, answer)
}

// detach stops sending to a session, which may be AnySession.
func (r *recipients) detach(who Holder, session uint64) {
	if to := r.of(who); to != nil && (session == AnySession || session == to.session) {
		*to = recipient{}
	}
}

func (r *recipients) detachAll() { clear(r.bySeat) }

// evict tells a holder that its seat is gone.
func (r *recipients) evict(who Holder) {
	r.detach(who, AnySession)
	r.channels.Tell(who, &Dismissed{Reason: wirev1.CloseReason_CLOSE_REASON_SEAT_GONE})
	r.channels.Retire(who)
}

func (r *recipients) deliver(d *addressed) {
	if to := r.of(d.holder); to != nil && to.session == d.session {
		r.channels.Tell(d.holder, &d.Delivery)
	}
}

func (r *recipients) tellAll(notice Notice) {
	for i := range r.bySeat {
		if to := &r.bySeat[i]; to.connection != nil {
			r.channels.Tell(to.holder, notice)
		}
	}
}

// expect comes before the claims that are granted just ahead of an update.
func (r *recipients) expect(u Update, firstView *view.View) {
	if firstView != nil {
		r.last, r.last.View = u, firstView
	} else if u.Asleep || u.View != nil || r.last.Asleep {
		r.last = Update{}
	}
}

// update sends a tick to each client, with the count of its own missed inputs.
func (r *recipients) update(u Update, missedInputs func(seat int) uint64) {
	if u.Asleep || u.View != nil {
		r.last = u
	}
	for i := range r.bySeat {
		if to := &r.bySeat[i]; to.connection != nil {
			u.MissedInputs = missedInputs(i)
			to.connection.Update(u)
		}
	}
}

func (r *recipients) measured(who Holder, quality LinkQuality) {
	if to := r.of(who); to != nil {
		to.quality = quality
	}
}

// slowestRoundTrip allows for jitter.
func (r *recipients) slowestRoundTrip() (slowest time.Duration) {
	for i := range r.bySeat {
		slowest = max(slowest, r.bySeat[i].quality.RTT+r.bySeat[i].quality.Jitter)
	}
	return slowest
}
