package sim

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// The rules by which time begins a game, frees seats and ends a match. A node and the test kit both
// ask here as they gather the next tick, and write the answers into its entry.

// The lifetimes of a match that nothing else gives any.
const (
	DefaultSeatHold  = 30 * time.Second
	DefaultSeatClaim = time.Minute
)

// Lifetime has the times of game.Definition.
type Lifetime struct{ SeatHold, SeatClaim, KeepEmpty, ParkFor time.Duration }

func lifetimeOf(def *game.Definition) Lifetime {
	return Lifetime{def.SeatHold, def.SeatClaim, def.KeepEmpty, def.ParkFor}
}

// LifetimeOf gives a match's times: its own, else its game's, else the node's.
func LifetimeOf(own *logv1.Lifetime, def *game.Definition, nodeSeatHold, nodeSeatClaim time.Duration) Lifetime {
	life := lifetimeOf(def)
	if own != nil {
		override(&life.SeatHold, own.SeatHoldMs)
		override(&life.SeatClaim, own.SeatClaimMs)
		override(&life.KeepEmpty, own.KeepEmptyMs)
		override(&life.ParkFor, own.ParkForMs)
	}
	life.SeatHold, life.SeatClaim = cmp.Or(life.SeatHold, nodeSeatHold), cmp.Or(life.SeatClaim, nodeSeatClaim)
	return life
}

func override(d *time.Duration, ms *uint64) {
	if ms != nil {
		*d = time.Duration(min(*ms, uint64(game.MaxLifetime.Milliseconds()))) * time.Millisecond
	}
}

// Message gives the times as a record has them, or nil if all are zero.
func (l Lifetime) Message() *logv1.Lifetime {
	if l == (Lifetime{}) {
		return nil
	}
	ms := func(d time.Duration) *uint64 { return new(uint64(d.Milliseconds())) }
	return &logv1.Lifetime{SeatHoldMs: ms(l.SeatHold), SeatClaimMs: ms(l.SeatClaim), KeepEmptyMs: ms(l.KeepEmpty), ParkForMs: ms(l.ParkFor)}
}

// Check names the first time that is out of range.
func (l Lifetime) Check() error {
	names := [...]string{"SeatHold", "SeatClaim", "KeepEmpty", "ParkFor"}
	for i, d := range [...]time.Duration{l.SeatHold, l.SeatClaim, l.KeepEmpty, l.ParkFor} {
		if d < 0 || d > game.MaxLifetime {
			return fmt.Errorf("its %s must be from 0 to %v", names[i], game.MaxLifetime)
		}
	}
	return nil
}

// Ready tells whether a game that has not begun is to begin in the next tick.
func (s *Sim) Ready() bool {
	if s.tick >= s.Ticks(s.def.WaitForPlayers) {
		return true
	}
	joined := 0
	for _, seat := range s.seats {
		if seat == nil {
			continue
		}
		if !seat.Joined() {
			return false
		}
		joined++
	}
	return joined >= s.def.MinSeats
}

// Expired tells whether the next tick is to free a seat, which has waited long enough.
func (s *Sim) Expired(seat *Seat, life *Lifetime) bool { return s.tick+1 >= s.expiry(seat, life) }

func (s *Sim) expiry(seat *Seat, life *Lifetime) uint64 {
	switch {
	case seat.Connected:
		return game.Forever
	case seat.Joined():
		return seat.AwaySince + s.Ticks(life.SeatHold) + 1
	}
	return seat.AwaySince + s.Ticks(life.SeatClaim) + 1
}

// Deserted gives the reason for which the next tick is to end a match that has no seat taken, if it is.
func (s *Sim) Deserted(life *Lifetime) (logv1.Reason, bool) {
	// The game gets a step in which to see the last player leave, and may end the match itself.
	if s.begun && len(s.changes) > 0 || s.tick+1 < s.desertion(life) {
		return logv1.Reason_REASON_UNSPECIFIED, false
	}
	if s.visited {
		return logv1.Reason_REASON_ABANDONED, true
	}
	return logv1.Reason_REASON_NOBODY_CAME, true
}

func (s *Sim) desertion(life *Lifetime) uint64 {
	for _, seat := range s.seats {
		if seat != nil {
			return game.Forever
		}
	}
	tick := s.vacatedAt + s.Ticks(life.KeepEmpty)
	if !s.visited {
		tick = max(tick, s.Ticks(life.SeatClaim))
	}
	return tick + 1
}
