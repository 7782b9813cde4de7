package actors

import (
	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// One seat's commands in one tick. The rest wait for the next, so a burst cannot stall the match.
	commandsPerTick     = 64
	commandBytesPerTick = game.MaxMessage
	// One seat's waiting commands. A client that keeps to its send window never gets near these.
	maxWaitingCommands     = 1024
	maxWaitingCommandBytes = 1 << 20
)

var (
	dropInputLate      = telemetry.NewDropReason("input_too_late")
	dropInputEarly     = telemetry.NewDropReason("input_too_early")
	dropInputInvalid   = telemetry.NewDropReason("input_invalid")
	dropInputRound     = telemetry.NewDropReason("input_wrong_round")
	dropCommandWindow  = telemetry.NewDropReason("command_outside_window")
	dropCommandKind    = telemetry.NewDropReason("command_unusable")
	dropOutboxOverflow = telemetry.NewDropReason("outbox_overflow")
)

func (o *owner) onPlayed(p *played) {
	if p.holder.seat == game.Spectator {
		if s := o.spectators[p.holder]; s != nil && s.session == p.session {
			s.outbox.Acknowledge(p.position)
		}
		return
	}
	state := o.seatOf(p.holder)
	if state == nil || state.session != p.session {
		return
	}
	state.acknowledged = max(state.acknowledged, p.position)
	if len(p.inputs) == 0 || o.round == nil || o.match.definition.Lockstep {
		return
	}
	if max(p.round, 1) != o.round.Round {
		o.host.metrics.Drops.Add(dropInputRound, len(p.inputs))
		return
	}
	data := p.data
	for _, in := range p.inputs {
		o.fileInput(state, in, data[:in.size:in.size])
		data = data[in.size:]
	}
}

func (o *owner) fileInput(state *seatState, in playedInput, data []byte) {
	next := o.sim.Tick() + 1
	switch state.inputs.Judge(next, in.tick) {
	case inputs.Repeat:
	case inputs.TooLate:
		o.host.metrics.Drops.Inc(dropInputLate)
	case inputs.TooEarly:
		o.host.metrics.Drops.Inc(dropInputEarly)
	case inputs.Wanted:
		if o.sim.ValidateInput(data) != nil {
			o.host.metrics.Drops.Inc(dropInputInvalid)
			return
		}
		state.inputs.File(next, inputs.Input{Tick: in.tick, Behind: uint32(in.behind), Data: data})
	}
}

func (o *owner) onCommand(c *command) {
	if c.holder.seat == game.Spectator {
		o.discardFromSpectator(c)
		return
	}
	state := o.seatOf(c.holder)
	if state == nil || state.session != c.session || o.sim.Ending() != nil {
		return
	}
	expected := o.sim.Seat(uint32(c.holder.seat)).CommandPosition + uint64(state.commands.len()) + 1
	switch {
	case c.number < expected:
	case c.number > expected || state.commands.len() >= maxWaitingCommands || state.commandBytes > maxWaitingCommandBytes:
		// Nothing past the committed position has been acknowledged, so a resume brings it all again.
		o.host.metrics.Drops.Inc(dropCommandWindow)
		o.match.tellChannel(c.holder, &dismissed{session: c.session})
		o.onDetach(&detach{holder: c.holder, session: c.session})
	default:
		c.tick = min(c.tick, o.sim.Tick()+maxInputDelay)
		state.commands.push(c)
		state.commandBytes += len(c.payload)
	}
}

func (o *owner) gatherPositions() {
	for number, seat := range o.sim.Seats() {
		if seat != nil {
			o.acknowledge(seat, o.seats[number].acknowledged)
		}
	}
}

func (o *owner) acknowledge(seat *sim.Seat, position uint64) {
	if position = min(position, seat.Outbox.Last()); position > seat.Outbox.Position {
		logged := extend(&o.entry.Positions)
		logged.Seat, logged.Position = seat.Grant.Seat, position
		o.sim.Acknowledge(logged)
	}
}

// gatherPlay takes each seat's input and commands for the tick.
func (o *owner) gatherPlay(tick uint64) {
	taken, missed := 0, 0
	for number := range o.seats {
		state := &o.seats[number]
		if state.session == 0 {
			continue
		}
		before := state.inputs.Missed()
		if input := state.inputs.Take(tick); input != nil {
			logged := extend(&o.entry.Inputs)
			logged.Seat, logged.Payload, logged.Behind, logged.Late = uint32(number), input.Data, input.Behind, uint32(tick-input.Tick)
			if input.Tick == tick {
				taken++
			}
		}
		missed += int(state.inputs.Missed() - before)
		o.gatherCommands(state, tick)
	}
	o.host.metrics.InputsExpected.Add(taken + missed)
	o.host.metrics.InputsMissed.Add(missed)
}

func (o *owner) gatherCommands(state *seatState, tick uint64) {
	for count, size := 0, 0; state.commands.len() > 0 && count < commandsPerTick && size < commandBytesPerTick; count++ {
		if (*state.commands.front()).tick > tick {
			return
		}
		c := state.commands.pop()
		state.commandBytes -= len(c.payload)
		size += len(c.payload)
		logged := extend(&o.entry.Commands)
		*logged = logv1.Command{Seat: uint32(c.holder.seat), Skipped: true}
		switch {
		case c.kind == wirev1.MessageKind_MESSAGE_KIND_HASH_REPORT:
			o.checkHash(state, c.payload)
		case c.kind != wirev1.MessageKind_MESSAGE_KIND_UNSPECIFIED:
			o.host.metrics.Drops.Inc(dropCommandKind)
		case len(c.payload) > game.MaxMessage:
			o.host.metrics.Drops.Inc(dropCommandKind)
			logged.Skipped, logged.Rejected = false, true
		default:
			logged.Skipped, logged.Payload = false, c.payload
		}
	}
}
