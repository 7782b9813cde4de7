package owner

import (
	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// intake checks players' inputs and commands as they arrive, files them with their seats, and puts
// them in the log when their tick comes.
type intake struct {
	sim      *sim.Sim
	draft    *draft
	lockstep *lockstep
	strain   *strain
	metrics  *telemetry.Metrics
	game     *telemetry.GameMetrics
}

func (in *intake) played(state *seat, p *Played) {
	state.acknowledged = max(state.acknowledged, p.Position)
	if len(p.Inputs) == 0 || !in.sim.Begun() || in.sim.Definition().Lockstep {
		return
	}
	if round, _ := in.sim.Round(); max(p.Round, 1) != uint32(round) {
		in.metrics.Drops.Add(dropInputRound, len(p.Inputs))
		return
	}
	for _, input := range p.Inputs {
		in.input(state, input)
	}
}

func (in *intake) input(state *seat, input inputs.Input) {
	next := in.sim.Tick() + 1
	verdict := state.inputs.Judge(next, input.Tick)
	// An input that is far ahead comes several times, and must count once.
	if verdict == inputs.Wanted || input.Tick < next {
		in.strain.inputCame(state, input.Tick, next)
	}
	switch verdict {
	case inputs.Repeat:
	case inputs.TooLate:
		in.metrics.Drops.Inc(dropInputLate)
	case inputs.TooEarly:
		in.metrics.Drops.Inc(dropInputEarly)
	case inputs.Wanted:
		if in.sim.ValidateInput(input.Data) != nil {
			in.metrics.Drops.Inc(dropInputInvalid)
			return
		}
		state.inputs.File(next, input)
	}
}

// command reports false if the command leaves a gap, or there is no room for it.
func (in *intake) command(state *seat, c *Command) bool {
	expected := in.sim.Seat(state.number()).CommandPosition + uint64(state.commands.len()) + 1
	switch {
	case c.Number < expected:
	case c.Number > expected || state.commands.full():
		in.metrics.Drops.Inc(dropCommandWindow)
		return false
	default:
		c.Tick = min(c.Tick, in.sim.Tick()+maxInputDelay)
		state.commands.push(c)
	}
	return true
}

// gather takes each seat's input and commands for the tick in progress.
func (in *intake) gather(seats []seat) {
	tick, taken, missed := in.draft.Tick, 0, 0
	for number := range seats {
		state := &seats[number]
		if state.session == 0 {
			continue
		}
		before := state.inputs.Missed()
		if input := state.inputs.Take(tick); input != nil {
			logged := extend(&in.draft.Inputs)
			logged.Seat, logged.Payload, logged.Behind, logged.Late = uint32(number), input.Data, input.ViewLag, uint32(tick-input.Tick)
			if input.Tick == tick {
				taken++
			}
		}
		missed += int(state.inputs.Missed() - before)
		if state.commands.len() > 0 {
			in.gatherCommands(state)
		}
	}
	in.game.InputsExpected.Add(taken + missed)
	in.game.InputsMissed.Add(missed)
}

// gatherCommands logs every command that it takes, even one that the game is not to see, since the
// log counts a seat's commands.
func (in *intake) gatherCommands(state *seat) {
	for count, size := 0, 0; count < commandsPerTick && size < commandBytesPerTick; count++ {
		c := state.commands.pop(in.draft.Tick)
		if c == nil {
			return
		}
		size += len(c.Payload)
		logged := extend(&in.draft.Commands)
		*logged = logv1.Command{Seat: state.number(), Skipped: true}
		switch {
		case c.Kind == wirev1.MessageKind_MESSAGE_KIND_HASH_REPORT:
			in.lockstep.check(state, c.Payload)
		case c.Kind != wirev1.MessageKind_MESSAGE_KIND_UNSPECIFIED:
			in.metrics.Drops.Inc(dropCommandKind)
		case len(c.Payload) > game.MaxMessage:
			in.metrics.Drops.Inc(dropCommandKind)
			logged.Skipped, logged.Rejected = false, true
		case in.sim.Schema().CheckCommand(c.Payload) != nil:
			in.metrics.Drops.Inc(dropCommandInvalid)
			logged.Skipped, logged.Rejected = false, true
		default:
			logged.Skipped, logged.Payload = false, c.Payload
		}
	}
}
