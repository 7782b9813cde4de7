package actors

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// maxWaitingCalls bounds the API changes that wait for a match's next tick.
const maxWaitingCalls = 1024

// task is a message that runs on the match's actor.
type task func(*owner)

// ask runs a call on the match's actor, and waits for it to reply, at once or after a commit.
func ask[T any](ctx context.Context, m *Match, call func(o *owner, reply func(T, error))) (T, error) {
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, 1)
	m.tell(task(func(o *owner) {
		call(o, func(value T, err error) {
			select {
			case answers <- answer{value, err}:
			default:
			}
		})
	}))
	var none T
	select {
	case a := <-answers:
		return a.value, a.err
	case <-ctx.Done():
		return none, ctx.Err()
	case <-m.halted:
		if m.aborted.Load() != nil {
			return none, ErrEnded
		}
		return none, ErrClosed
	}
}

// change is ask for a call that decides something in the next tick. Its answer, a refusal too,
// waits for that tick to commit.
func change[T any](ctx context.Context, m *Match, decide func(o *owner) (T, error)) (T, error) {
	return ask(ctx, m, func(o *owner, reply func(T, error)) {
		var none T
		if len(o.intents) >= maxWaitingCalls {
			reply(none, ErrBusy)
			return
		}
		o.intend(intent{
			apply: func() {
				value, err := decide(o)
				o.onCommit(func() { reply(value, err) })
			},
			fail: func(err error) {
				if o.sim.Ending() == nil {
					reply(none, err)
				} else {
					// An ending that has not committed could still be taken back.
					o.afterLastTick(func() { reply(none, ErrEnded) })
				}
			},
		})
	})
}

// Status describes the match as of its last tick.
func (m *Match) Status(ctx context.Context) (Status, error) {
	status, err := ask(ctx, m, func(o *owner, reply func(Status, error)) { reply(o.status(), nil) })
	if errors.Is(err, ErrEnded) {
		return Status{Tick: m.lastTick.Load(), Ending: m.aborted.Load()}, nil
	}
	return status, err
}

// Freeze stops the ticks but keeps the clients, for a handover. It returns the last tick and the
// checkpoint after it, which the journal has been given too. Run undoes it.
func (m *Match) Freeze(ctx context.Context) (tick uint64, checkpoint []byte, err error) {
	type paused struct {
		tick       uint64
		checkpoint []byte
	}
	p, err := ask(ctx, m, func(o *owner, reply func(paused, error)) {
		o.ticking = false
		if o.checkpointNow(); !m.stopped.Load() {
			reply(paused{o.sim.Tick(), o.history.checkpoint}, nil)
		}
	})
	return p.tick, p.checkpoint, err
}

// AddSeats seats all of the players, given by id and team, or none. A call that repeats an earlier
// one's key and digest gets the same seats.
func (m *Match) AddSeats(ctx context.Context, key string, digest []byte, players []*logv1.Grant) ([]*logv1.Grant, error) {
	return change(ctx, m, func(o *owner) ([]*logv1.Grant, error) {
		if receipt := o.sim.Receipt(key); receipt != nil {
			if !bytes.Equal(receipt.Digest, digest) {
				return nil, ErrKeyReused
			}
			return receipt.Seats, nil
		}
		if o.entry.Ending != nil {
			return nil, ErrEnded
		}
		for _, player := range players {
			if o.sim.SeatOf(player.PlayerId) != nil {
				return nil, fmt.Errorf("%w: %q", ErrSeated, player.PlayerId)
			}
		}
		grants := o.sim.Offer(players)
		if grants == nil {
			return nil, ErrFull
		}
		o.changeSeat(&logv1.SeatChange{Change: &logv1.SeatChange_Add{Add: &logv1.Receipt{Key: key, Digest: digest, Seats: grants}}})
		return grants, nil
	})
}

// RemoveSeat takes a player's seat away, which voids its token.
func (m *Match) RemoveSeat(ctx context.Context, playerID string) error {
	_, err := change(ctx, m, func(o *owner) (struct{}, error) {
		seat := o.sim.SeatOf(playerID)
		if seat == nil {
			return struct{}{}, ErrNoSeat
		}
		o.vacate(seat.Grant.Seat)
		return struct{}{}, nil
	})
	return err
}

// End ends the match, unless it has ended, and returns its ending once that has committed.
func (m *Match) End(ctx context.Context, reason logv1.Reason, detail string) (*logv1.Ending, error) {
	ending, err := ask(ctx, m, func(o *owner, reply func(*logv1.Ending, error)) {
		answer := func() { o.onCommit(func() { reply(o.sim.Ending(), nil) }) }
		o.intend(intent{
			apply: func() {
				o.end(reason, detail)
				answer()
			},
			fail: func(err error) {
				if o.sim.Ending() == nil {
					reply(nil, err)
				} else {
					o.afterLastTick(func() { reply(o.sim.Ending(), nil) })
				}
			},
		})
	})
	if errors.Is(err, ErrEnded) {
		return m.aborted.Load(), nil
	}
	return ending, err
}

func (o *owner) status() Status {
	round, _ := o.sim.Round()
	status := Status{Tick: o.sim.Tick(), Round: round, Begun: o.sim.Begun(), MaxSeats: len(o.seats)}
	// An ending that has not committed could still be taken back.
	if o.match.announced.Load() != nil {
		status.Ending = o.sim.Ending()
	}
	for number, seat := range o.sim.Seats() {
		if seat != nil {
			status.Seats = append(status.Seats, SeatStatus{
				Grant: seat.Grant, Joined: seat.Joined(), Connected: seat.Connected, Link: o.seats[number].link,
			})
		}
	}
	for _, s := range o.spectators {
		if s.channel != nil {
			status.Spectators++
		}
	}
	return status
}
