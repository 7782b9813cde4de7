package owner

import (
	"cmp"
	"slices"
	"time"

	"github.com/rally/rally/internal/sim"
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

// lockstep keeps the clients of a lockstep game in step with it. For any other game it does nothing.
type lockstep struct {
	enabled bool
	sim     *sim.Sim
	draft   *draft
	report  *reporter
	// hashes are the game's own, for as long as a client's report can be checked against them.
	hashes []tickHash
}

type tickHash struct {
	tick uint64
	hash uint32
}

// gather sets the input delay so that the slowest player's commands arrive in time, if they can.
func (l *lockstep) gather(players *recipients) {
	if l.enabled {
		l.draft.InputDelay = uint32(min(l.sim.Ticks(players.slowestRoundTrip())+minInputDelay, maxInputDelay))
	}
}

// settle follows a step, and keeps its hash if it has one.
func (l *lockstep) settle() {
	if l.enabled && l.draft.Hash != nil {
		l.hashes = slices.DeleteFunc(l.hashes, func(h tickHash) bool { return l.isFarBehind(h.tick) })
		l.hashes = append(l.hashes, tickHash{l.sim.Tick(), *l.draft.Hash})
	}
}

func (l *lockstep) isFarBehind(tick uint64) bool { return tick+l.sim.Ticks(farBehind) < l.sim.Tick() }

// check takes a client's hash report.
func (l *lockstep) check(state *seat, payload []byte) {
	reported := new(wirev1.HashReport)
	if !l.enabled || reported.UnmarshalVT(payload) != nil {
		l.report.metrics.Drops.Inc(dropCommandKind)
		return
	}
	// A report from before the last repair is about a state that has been replaced.
	if state.repairedAt != 0 && (reported.Tick <= state.repairedAt || l.sim.Tick() < state.repairedAt+l.sim.Ticks(repairEvery)) {
		return
	}
	wrong := slices.ContainsFunc(l.hashes, func(h tickHash) bool { return h.tick == reported.Tick && h.hash != reported.Hash })
	if wrong {
		player := l.sim.Seat(state.number()).Grant.PlayerId
		l.report.game.Desyncs.Inc()
		l.report.logger.Warn("lockstep client out of sync", "player", player, "tick", reported.Tick)
		l.report.trace("player.desync", telemetry.Player(player), telemetry.Int("tick", reported.Tick))
	}
	if l.needsShortcut(state, reported.Tick) || wrong {
		l.repair(state)
	}
}

// needsShortcut tells that a client has fallen far behind the best that it has done since its last
// checkpoint. It begins as far behind as that took to arrive, and another would only put it there again.
func (l *lockstep) needsShortcut(state *seat, reported uint64) bool {
	lag := max(l.sim.Tick()-min(reported, l.sim.Tick()), 1)
	state.leastLag = min(cmp.Or(state.leastLag, lag), lag)
	return lag > state.leastLag+l.sim.Ticks(farBehind)
}

// repair has a client sent the state after the tick in progress.
func (l *lockstep) repair(state *seat) {
	if l.enabled {
		l.draft.Repairs = append(l.draft.Repairs, state.number())
		state.repairedAt, state.leastLag = l.draft.Tick, 0
	}
}
