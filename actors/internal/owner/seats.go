package owner

import (
	"bytes"
	"fmt"
	"time"

	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// takeoverGrace is how long players have to find a new owner before the game sees them drop.
const takeoverGrace = 3 * time.Second

// seat is what an owner knows of a seat besides what is in the log. A new owner does without it:
// clients claim their seats again, and send again what has not committed.
type seat struct {
	// holder and session are always those of the sim's seat, and all else starts afresh when they
	// change. A free seat has the zero holder, which no token names.
	holder  Holder
	session uint64
	// claimed tells that the session has claimed the seat from this owner.
	claimed bool
	// claim is the one that the tick in progress has granted, until its answer is queued.
	claim *Claim

	inputs inputs.Buffer
	// missedBefore is what inputs had missed at the last claim.
	missedBefore uint64
	arrivals     arrivals
	commands     commandQueue
	// acknowledged is the client's position. The next tick logs it.
	acknowledged uint64
	// queued is how far the commit queue has been told of the seat. Between ticks it is progressOf
	// the sim's seat.
	queued progress
	// repairedAt is the tick of the last checkpoint that a lockstep client was sent, or 0.
	repairedAt uint64
}

// progress is a seat's last command used, last message, and last message lost.
type progress struct{ command, message, lost uint64 }

func progressOf(logged *sim.Seat) progress {
	return progress{command: logged.CommandPosition, message: logged.Outbox.Last(), lost: logged.Outbox.Lost}
}

func holderOf(logged *sim.Seat) Holder {
	if logged == nil {
		return Holder{}
	}
	return Holder{Seat: game.Seat(logged.Grant.Seat), Grant: uint64(logged.Grant.Grant)}
}

func (s *seat) number() uint32 { return uint32(s.holder.Seat) }

// seats decides who holds each seat. It makes every change in the sim and in the draft at once, so
// the next decision of a tick sees the last, and a replay sees them all.
type seats struct {
	sim        *sim.Sim
	draft      *draft
	commits    *commitQueue
	recipients *recipients
	settings   *Settings

	// all is parallel to the sim's seats.
	all []seat
	// awaitedSince is the tick at which this owner last found itself without any client.
	awaitedSince uint64
}

// reset forgets all that is not in the log.
func (s *seats) reset() {
	s.all = make([]seat, len(s.sim.Seats()))
	for number, logged := range s.sim.Seats() {
		s.restart(&s.all[number], logged)
	}
	s.awaitClaims()
}

// awaitClaims lets go of every client. Each must claim its seat again, or be dropped.
func (s *seats) awaitClaims() {
	s.awaitedSince = s.sim.Tick()
	for i := range s.all {
		s.all[i].claimed = false
	}
	s.recipients.detachAll()
}

// restart starts a seat's state afresh, for a new holder or session.
func (s *seats) restart(state *seat, logged *sim.Seat) {
	*state = seat{holder: holderOf(logged)}
	if logged != nil {
		state.session, state.queued = logged.Session, progressOf(logged)
		state.inputs = inputs.NewBuffer(inputs.Window{Behind: s.settings.InputsBehind, Ahead: s.settings.InputsAhead})
	}
}

// of is nil unless the holder's grant is the one that has the seat.
func (s *seats) of(who Holder) *seat {
	if who.Seat < 0 || int(who.Seat) >= len(s.all) || s.all[who.Seat].holder != who {
		return nil
	}
	return &s.all[who.Seat]
}

// playedBy is nil unless the session is the one that plays the holder's seat.
func (s *seats) playedBy(who Holder, session uint64) *seat {
	if state := s.of(who); state != nil && state.session == session {
		return state
	}
	return nil
}

// add seats all of the players or none. A repeat of an earlier key and digest gets the same seats.
func (s *seats) add(key string, digest []byte, players []*logv1.Grant) ([]*logv1.Grant, error) {
	if receipt := s.sim.Receipt(key); receipt != nil {
		if !bytes.Equal(receipt.Digest, digest) {
			return nil, ErrKeyReused
		}
		return receipt.Seats, nil
	}
	if s.draft.Ending != nil {
		return nil, ErrEnded
	}
	for _, player := range players {
		if s.sim.SeatOf(player.PlayerId) != nil {
			return nil, fmt.Errorf("%w: %q", ErrSeated, player.PlayerId)
		}
	}
	grants := s.sim.Offer(players)
	if grants == nil {
		return nil, ErrFull
	}
	s.change(&logv1.SeatChange{Change: &logv1.SeatChange_Add{Add: &logv1.Receipt{Key: key, Digest: digest, Seats: grants}}})
	return grants, nil
}

func (s *seats) remove(playerID string) error {
	logged := s.sim.SeatOf(playerID)
	if logged == nil {
		return ErrNoSeat
	}
	s.vacate(logged.Grant.Seat)
	return nil
}

func (s *seats) attach(number uint32, session uint64) {
	s.change(&logv1.SeatChange{Change: &logv1.SeatChange_Attach{Attach: &logv1.Attach{Seat: number, Session: session}}})
	if state := &s.all[number]; state.session != session {
		s.restart(state, s.sim.Seat(number))
	}
}

func (s *seats) drop(number uint32) {
	s.change(&logv1.SeatChange{Change: &logv1.SeatChange_Drop{Drop: number}})
}

func (s *seats) vacate(number uint32) {
	s.change(&logv1.SeatChange{Change: &logv1.SeatChange_Vacate{Vacate: &logv1.Vacate{Seat: number}}})
}

func (s *seats) change(change *logv1.SeatChange) {
	s.draft.SeatChanges = append(s.draft.SeatChanges, change)
	s.sim.Change(change)
	s.followGrants()
}

// followGrants notices the seats that have changed hands, and evicts their former holders.
func (s *seats) followGrants() {
	for number, logged := range s.sim.Seats() {
		state := &s.all[number]
		if former := state.holder; former != holderOf(logged) {
			s.restart(state, logged)
			s.draft.grantsChanged = true
			if former.Grant != 0 {
				s.commits.onCommit(func() { s.recipients.evict(former) })
			}
		}
	}
}

// acknowledge frees a seat's messages up to a position.
func (s *seats) acknowledge(logged *sim.Seat, position uint64) {
	position = min(position, logged.Outbox.Last())
	if position > logged.Outbox.Position {
		moved := extend(&s.draft.Positions)
		moved.Seat, moved.Position = logged.Grant.Seat, position
		s.sim.Acknowledge(moved)
	}
}

// gatherPositions logs what clients have acknowledged since the last tick.
func (s *seats) gatherPositions() {
	for number, logged := range s.sim.Seats() {
		if logged != nil {
			s.acknowledge(logged, s.all[number].acknowledged)
		}
	}
}

// missedInputs counts from the seat's last claim.
func (s *seats) missedInputs(number int) uint64 {
	return s.all[number].inputs.Missed() - s.all[number].missedBefore
}

func (s *seats) clearInputs() {
	for i := range s.all {
		s.all[i].inputs.Clear()
	}
}

// expire frees the seats that have waited long enough, and ends a match that has none left.
func (s *seats) expire() {
	tick, taken := s.draft.Tick, 0
	for number, logged := range s.sim.Seats() {
		switch {
		case logged == nil:
			continue
		case logged.Connected:
			if !s.all[number].claimed && tick > s.awaitedSince+s.sim.Ticks(takeoverGrace) {
				s.drop(uint32(number))
			}
		case logged.Joined() && tick > logged.AwaySince+s.sim.Ticks(s.settings.SeatHold),
			!logged.Joined() && tick > logged.AwaySince+s.sim.Ticks(s.settings.SeatClaim):
			s.vacate(uint32(number))
			continue
		}
		taken++
	}
	switch {
	// The game gets a step in which to see the last player leave, and may end the match itself.
	case taken > 0 || s.draft.grantsChanged:
	case s.sim.Visited():
		s.draft.end(logv1.Reason_REASON_ABANDONED, "")
	case tick > s.sim.Ticks(s.settings.SeatClaim):
		s.draft.end(logv1.Reason_REASON_NOBODY_CAME, "")
	}
}

// ready tells whether a game that waits for its players has waited enough.
func (s *seats) ready() bool {
	def := s.sim.Definition()
	if s.draft.Tick > s.sim.Ticks(def.WaitForPlayers) {
		return true
	}
	joined := 0
	for _, logged := range s.sim.Seats() {
		if logged == nil {
			continue
		}
		if !logged.Joined() {
			return false
		}
		joined++
	}
	return joined >= def.MinSeats
}

func (s *seats) status() (taken []SeatStatus) {
	for _, logged := range s.sim.Seats() {
		if logged == nil {
			continue
		}
		status := SeatStatus{Grant: logged.Grant, Connected: logged.Connected}
		if to := s.recipients.of(holderOf(logged)); to != nil {
			status.Link = to.quality
		}
		taken = append(taken, status)
	}
	return taken
}
