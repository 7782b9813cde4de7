package owner

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const (
	// takeoverGrace is how long players have to find a new owner before the game sees them drop.
	takeoverGrace = 3 * time.Second
	// sleepingGrace is longer, since only a heartbeat shows them that a sleeping match has moved.
	sleepingGrace = 10 * time.Second
)

// seat is what an owner knows of a seat besides what is in the log. A new owner does without it:
// clients claim their seats again, and send again what has not committed.
type seat struct {
	// holder and session are always those of the sim's seat, and all else starts afresh when they
	// change. A free seat has the zero holder, which no token names.
	holder   Holder
	playerID string
	session  uint64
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
	// leastLag is the fewest ticks that its hash reports have been behind since, or 0 before the first.
	leastLag uint64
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
	life       *sim.Lifetime
	report     *reporter

	// all is parallel to the sim's seats.
	all []seat
	// awaitedUntil is the last tick in which a player may be connected without a claim on this owner.
	awaitedUntil uint64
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
	s.awaitedUntil = s.sim.Tick() + s.sim.Ticks(takeoverGrace)
	for i := range s.all {
		s.all[i].claimed = false
	}
	s.recipients.detachAll()
}

// awaitFrom renews that wait, for a match that is asleep.
func (s *seats) awaitFrom(tick uint64) { s.awaitedUntil = tick + s.sim.Ticks(sleepingGrace) }

// restart starts a seat's state afresh, for a new holder or session.
func (s *seats) restart(state *seat, logged *sim.Seat) {
	*state = seat{holder: holderOf(logged)}
	if logged != nil {
		state.playerID, state.session, state.queued = logged.Grant.PlayerId, logged.Session, progressOf(logged)
		state.inputs = inputs.NewBuffer(inputs.Window{Behind: s.settings.InputsBehind, Ahead: max(s.settings.InputsAhead, MinInputsAhead)})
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
func (s *seats) emptiestTeam(teams int) uint32 {
	sizes := make([]int, game.MaxSeats)
	for _, seat := range s.sim.Seats() {
		if seat != nil {
			sizes[seat.Grant.Team%game.MaxSeats]++
		}
	}
	sizes = sizes[:min(teams, len(sizes))]
	return uint32(slices.Index(sizes, slices.Min(sizes)))
}

// add takes a team of -n for the emptiest of n.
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
	if s.sim.Locked() {
		return nil, ErrLocked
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
	for _, grant := range grants {
		if teams := -int32(grant.Team); teams > 0 {
			grant.Team = s.emptiestTeam(int(teams))
		}
	}
	s.change(&logv1.SeatChange{Change: &logv1.SeatChange_Add{Add: &logv1.Receipt{Key: key, Digest: digest, Seats: grants}}})
	return grants, nil
}

func (s *seats) remove(playerID string) error {
	logged := s.sim.SeatOf(playerID)
	if logged == nil {
		return ErrNoSeat
	}
	s.vacate(logged.Grant.Seat, game.Removed)
	return nil
}

func (s *seats) attach(attach *logv1.Attach) {
	s.change(&logv1.SeatChange{Change: &logv1.SeatChange_Attach{Attach: attach}})
	if state := &s.all[attach.Seat]; state.session != attach.Session {
		s.restart(state, s.sim.Seat(attach.Seat))
	}
}

func (s *seats) drop(number uint32) {
	if seat, tick := s.sim.Seat(number), s.draft.Tick; seat != nil && seat.Connected {
		s.commits.onCommit(func() { s.report.dropped(tick, seat.Grant) })
	}
	s.change(&logv1.SeatChange{Change: &logv1.SeatChange_Drop{Drop: number}})
}

func (s *seats) reportLeave(seat *sim.Seat, cause game.LeaveCause) {
	if tick := s.draft.Tick; seat != nil && seat.Joined() {
		s.commits.onCommit(func() { s.report.left(tick, seat.Grant, cause) })
	}
}

func (s *seats) vacate(number uint32, cause game.LeaveCause) {
	s.reportLeave(s.sim.Seat(number), cause)
	s.change(&logv1.SeatChange{Change: &logv1.SeatChange_Vacate{Vacate: &logv1.Vacate{Seat: number, Cause: uint32(cause)}}})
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
	for number, logged := range s.sim.Seats() {
		switch {
		case logged == nil:
		case s.awaited(number, logged) && s.draft.Tick > s.awaitedUntil:
			s.drop(uint32(number))
		case s.sim.Expired(logged, s.life):
			s.vacate(uint32(number), game.TimedOut)
		}
	}
	if reason, deserted := s.sim.Deserted(s.life); deserted {
		s.draft.end(reason, "")
	}
}

func (s *seats) awaited(number int, logged *sim.Seat) bool {
	return logged != nil && logged.Connected && !s.all[number].claimed
}

// alarm is the first tick at which time alone has something to do in a match that is asleep.
func (s *seats) alarm() uint64 {
	tick := s.sim.Alarm(s.life)
	for number, logged := range s.sim.Seats() {
		if s.awaited(number, logged) {
			return min(tick, max(s.awaitedUntil, s.sim.Tick())+1)
		}
	}
	return tick
}

// commanded tells whether a command is waiting for the game.
func (s *seats) commanded() bool {
	for i := range s.all {
		if s.all[i].commands.len() > 0 {
			return s.sim.Begun()
		}
	}
	return false
}

func (s *seats) anyConnected() bool {
	return slices.ContainsFunc(s.sim.Seats(), func(logged *sim.Seat) bool { return logged != nil && logged.Connected })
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
