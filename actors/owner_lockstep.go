package actors

import (
	"slices"
	"time"

	"github.com/rally/rally/internal/telemetry"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// The range of a lockstep match's input delay, in ticks.
	minInputDelay = 2
	maxInputDelay = 6
	// farBehind is the age of a hash report past which a checkpoint serves its client better than
	// the frames that it has yet to run.
	farBehind = 10 * time.Second
	// repairEvery limits how often one client can make the game save itself.
	repairEvery = time.Second
)

// lockstepState holds the server's hashes for as long as a client's report can be checked.
type lockstepState struct {
	hashes []tickHash
}

type tickHash struct {
	tick uint64
	hash uint32
}

// gatherLockstep sets the delay so that the slowest player's commands arrive in time, if they can.
func (o *owner) gatherLockstep() {
	if !o.match.definition.Lockstep {
		return
	}
	var slowest time.Duration
	for i := range o.seats {
		slowest = max(slowest, o.seats[i].link.RTT+o.seats[i].link.Jitter)
	}
	o.entry.InputDelay = uint32(min(o.sim.Ticks(slowest)+minInputDelay, maxInputDelay))
}

func (o *owner) noteHash() {
	if o.entry.Hash == nil || !o.match.definition.Lockstep {
		return
	}
	o.lockstep.hashes = slices.DeleteFunc(o.lockstep.hashes, func(h tickHash) bool { return o.isFarBehind(h.tick) })
	o.lockstep.hashes = append(o.lockstep.hashes, tickHash{o.sim.Tick(), *o.entry.Hash})
}

func (o *owner) isFarBehind(tick uint64) bool { return tick+o.sim.Ticks(farBehind) < o.sim.Tick() }

func (o *owner) checkHash(state *seatState, payload []byte) {
	report := new(wirev1.HashReport)
	if !o.match.definition.Lockstep || report.UnmarshalVT(payload) != nil {
		o.host.metrics.Drops.Inc(dropCommandKind)
		return
	}
	// A report from before the last repair is about a state that has been replaced.
	if state.repairedAt != 0 && (report.Tick <= state.repairedAt || o.sim.Tick() < state.repairedAt+o.sim.Ticks(repairEvery)) {
		return
	}
	wrong := slices.ContainsFunc(o.lockstep.hashes, func(h tickHash) bool { return h.tick == report.Tick && h.hash != report.Hash })
	if wrong {
		player := o.sim.Seat(uint32(state.holder.seat)).Grant.PlayerId
		o.host.metrics.Desyncs.Inc()
		o.match.log.Warn("lockstep client out of sync", "player", player, "tick", report.Tick)
		o.trace("player.desync", 0, telemetry.Player(player), telemetry.Int("tick", report.Tick))
	}
	if wrong || o.isFarBehind(report.Tick) {
		o.repair(state)
	}
}

// repair has a lockstep client sent the state after the tick in progress.
func (o *owner) repair(state *seatState) {
	if o.match.definition.Lockstep {
		o.entry.Repairs = append(o.entry.Repairs, uint32(state.holder.seat))
		state.repairedAt = o.entry.Tick
	}
}
