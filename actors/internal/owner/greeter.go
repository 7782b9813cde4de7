package owner

import (
	"math"
	"time"

	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// greeter writes the answers to claims that are granted.
type greeter struct {
	sim      *sim.Sim
	node     string
	epoch    uint64
	seatHold time.Duration
	// standby is nil while the match has none.
	standby *wirev1.Route
}

func (g *greeter) player(claim *Claim, logged *sim.Seat) *Attached {
	answer := g.greet(claim, &logged.Outbox)
	welcome := answer.Welcome
	welcome.PlayerId, welcome.Seat, welcome.Team = logged.Grant.PlayerId, logged.Grant.Seat, logged.Grant.Team
	welcome.Tick, welcome.NextCommand = g.sim.Tick(), logged.CommandPosition+1
	welcome.Resync = welcome.Resync || !claim.Resume && logged.Restarted
	answer.Round = currentRound(g.sim)
	return answer
}

// spectator gives the match as the spectator sees it, which may be at an earlier tick.
func (g *greeter) spectator(claim *Claim, s *spectator, tick uint64) *Attached {
	answer := g.greet(claim, &s.outbox)
	welcome := answer.Welcome
	welcome.Spectator, welcome.Tick, welcome.NextCommand = true, tick, s.discarded+1
	answer.Round = g.round(s.round)
	return answer
}

func (g *greeter) greet(claim *Claim, outbox *sim.Outbox) *Attached {
	def := g.sim.Definition()
	first, messages := outbox.After(0)
	return &Attached{Outbox: messages, Standby: g.standby, Schema: g.sim.Schema(), Welcome: &wirev1.Welcome{
		Session: claim.Session, Generation: claim.Generation,
		NextMessage: first, Resync: claim.Position < outbox.Lost,
		MatchId: g.sim.Start().MatchId, Game: def.Name, GameVersion: uint32(def.Version), Lockstep: def.Lockstep,
		TickRate: uint32(def.TickRate), SnapshotRate: uint32(g.sim.SnapshotRate()),
		SeatHoldMs: uint32(min(g.seatHold.Milliseconds(), math.MaxInt32)), Node: g.node, Epoch: g.epoch,
	}}
}

// round is nil for nil.
func (g *greeter) round(shown *logv1.FeedRound) *wirev1.Round {
	if shown == nil {
		return nil
	}
	return &wirev1.Round{MatchId: g.sim.Start().MatchId, Round: shown.Number, Tick: shown.Tick}
}

// currentRound is nil until the game has begun.
func currentRound(s *sim.Sim) *wirev1.Round {
	if !s.Begun() {
		return nil
	}
	round, tick := s.Round()
	return &wirev1.Round{MatchId: s.Start().MatchId, Round: uint32(round), Tick: tick}
}
