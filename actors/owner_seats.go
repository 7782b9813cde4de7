package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// takeoverGrace is how long players have to find a new owner before the game sees them drop.
const takeoverGrace = 3 * time.Second

// seatState is what an owner knows of a seat besides what is in the log.
type seatState struct {
	// holder and session follow the sim. A free seat has the zero holder, which no token names.
	holder  holder
	session uint64
	// claimed tells that the session has attached to this owner.
	claimed bool
	claim   *attach

	// channel is set while a client is attached. It follows commits, so it can lag the sim.
	channel        *actor.PID
	connection     *mailbox
	channelHolder  holder
	channelSession uint64
	link           LinkStatus

	inputs       inputs.Buffer
	missedBefore uint64
	commands     queue[*command]
	commandBytes int
	acknowledged uint64
	// What has been handed to releases so far.
	sentPosition, sentMessage, sentLost uint64
	repairedAt                          uint64
}

func holderOf(seat *sim.Seat) holder {
	if seat == nil {
		return holder{}
	}
	return holder{seat: game.Seat(seat.Grant.Seat), grant: uint64(seat.Grant.Grant)}
}

func (o *owner) resetSeats() {
	o.seats = make([]seatState, len(o.sim.Seats()))
	for number, seat := range o.sim.Seats() {
		o.follow(&o.seats[number], seat)
	}
}

// follow starts a seat's state afresh, for a new holder or session.
func (o *owner) follow(state *seatState, seat *sim.Seat) {
	*state = seatState{
		holder: holderOf(seat), channel: state.channel, connection: state.connection,
		channelHolder: state.channelHolder, channelSession: state.channelSession,
	}
	if seat != nil {
		state.session = seat.Session
		state.sentPosition, state.sentMessage, state.sentLost = seat.CommandPosition, seat.Outbox.Last(), seat.Outbox.Lost
		state.inputs = inputs.NewBuffer(inputs.Window{Behind: o.host.settings.InputsBehind, Ahead: o.host.settings.InputsAhead})
	}
}

func (o *owner) changeSeat(change *logv1.SeatChange) {
	o.entry.SeatChanges = append(o.entry.SeatChanges, change)
	o.sim.Change(change)
	o.followGrants()
}

func (o *owner) vacate(seat uint32) {
	o.changeSeat(&logv1.SeatChange{Change: &logv1.SeatChange_Vacate{Vacate: &logv1.Vacate{Seat: seat}}})
}

func (o *owner) drop(seat uint32) {
	o.changeSeat(&logv1.SeatChange{Change: &logv1.SeatChange_Drop{Drop: seat}})
}

// followGrants notices seats that have changed hands.
func (o *owner) followGrants() {
	for number, seat := range o.sim.Seats() {
		state := &o.seats[number]
		if former := state.holder; former != holderOf(seat) {
			o.follow(state, seat)
			o.entry.grantsChanged = true
			if former.grant != 0 {
				o.onCommit(func() { o.evict(former) })
			}
		}
	}
}

func (o *owner) evict(who holder) {
	o.unlink(who, 0)
	o.match.tellChannel(who, &dismissed{reason: wirev1.CloseReason_CLOSE_REASON_SEAT_GONE})
	o.match.retireChannel(who)
}

// unlink stops sending to a holder's channel. Session 0 stands for any.
func (o *owner) unlink(who holder, session uint64) {
	if who.seat < 0 || int(who.seat) >= len(o.seats) {
		return
	}
	if state := &o.seats[who.seat]; state.channelHolder == who && (session == 0 || session == state.channelSession) {
		state.channel, state.connection, state.link = nil, nil, LinkStatus{}
	}
}

// expireSeats frees the seats that have waited long enough, and ends a match that has none left.
func (o *owner) expireSeats(tick uint64) {
	settings, taken := &o.host.settings, 0
	for number, seat := range o.sim.Seats() {
		switch {
		case seat == nil:
			continue
		case seat.Connected:
			if !o.seats[number].claimed && tick > o.awaitedSince+o.sim.Ticks(takeoverGrace) {
				o.drop(uint32(number))
			}
		case seat.Joined() && tick > seat.AwaySince+o.sim.Ticks(settings.SeatHold),
			!seat.Joined() && tick > seat.AwaySince+o.sim.Ticks(settings.SeatClaim):
			o.vacate(uint32(number))
			continue
		}
		taken++
	}
	switch {
	// The game gets a step in which to see the last player leave, and may end the match itself.
	case taken > 0 || o.entry.grantsChanged:
	case o.sim.Visited():
		o.end(logv1.Reason_REASON_ABANDONED, "")
	case tick > o.sim.Ticks(settings.SeatClaim):
		o.end(logv1.Reason_REASON_NOBODY_CAME, "")
	}
}

// noteSeats lines up what each seat is owed once the tick has committed.
func (o *owner) noteSeats() {
	if removed := o.sim.Removed(); len(removed) > 0 {
		// A game may say why it removes a player.
		for _, seat := range removed {
			o.deliver(&o.seats[seat.Grant.Seat], seat)
		}
		o.followGrants()
	}
	if o.entry.grantsChanged || o.entry.Begin || len(o.entry.SeatChanges) > 0 {
		o.onCommit(func() { o.match.journal.use(Journal.SeatsChanged) })
	}
	for number, seat := range o.sim.Seats() {
		state := &o.seats[number]
		switch {
		case seat == nil:
			continue
		case state.claim != nil:
			o.welcome(state, seat)
		case seat.Outbox.Lost != state.sentLost:
			o.overflow(state)
		case seat.Connected && (seat.CommandPosition != state.sentPosition || seat.Outbox.Last() != state.sentMessage):
			o.deliver(state, seat)
		}
		state.sentPosition, state.sentMessage, state.sentLost = seat.CommandPosition, seat.Outbox.Last(), seat.Outbox.Lost
	}
}

func (o *owner) deliver(state *seatState, seat *sim.Seat) {
	first, messages := seat.Outbox.After(state.sentMessage)
	o.next.deliveries = append(o.next.deliveries, seatDelivery{
		delivery: delivery{position: seat.CommandPosition, first: first, messages: messages},
		holder:   state.holder, session: state.session,
	})
}

// overflow makes a client resume, which is how it learns that it has missed messages.
func (o *owner) overflow(state *seatState) {
	who, session := state.holder, state.session
	o.host.metrics.Drops.Inc(dropOutboxOverflow)
	o.onCommit(func() {
		o.unlink(who, session)
		o.match.tellChannel(who, &dismissed{session: session})
	})
	// If the client is gone for good, its seat must still expire.
	o.onDetach(&detach{holder: who, session: session})
}
