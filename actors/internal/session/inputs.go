package session

import (
	"math"
	"math/bits"
	"time"

	"github.com/rally/rally/game"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// MaxInputs bounds the inputs of one envelope.
	MaxInputs = 8
	// surelyFiled is how far ahead an input may be for its repeats to be left out. One further
	// ahead may miss the match's window now, and fit it with the next packet.
	surelyFiled = 8
)

// Played is what an envelope brought for the match, besides commands.
type Played struct {
	Session uint64
	// Position is the last message that the client has confirmed, or 0 if that has not moved.
	Position uint64
	Round    uint32
	Inputs   []Input
}

// Input is one tick's input.
type Input struct {
	Tick uint64
	// ViewLag is how many ticks before Tick the player's screen was.
	ViewLag uint8
	Data    []byte
}

// inputTracker spares the match the repeats of inputs, and times the newest.
type inputTracker struct {
	// passed holds recent ticks, each at its place modulo the length.
	passed [16]uint64
	seq    uint64
	newest uint64
	early  time.Duration
}

func (c *Connection) receiveInputs(seq uint64, inputs *wirev1.Inputs, played *Played) {
	count, drops := len(inputs.Data)+bits.OnesCount32(inputs.Same), &c.metrics.Drops
	switch {
	case c.welcome.Spectator:
		drops.Add(dropSpectatorInput, count)
		return
	case !onePerInput(inputs.Ages, count) || !onePerInput(inputs.ViewLags, count), inputs.Same&1 != 0, bits.Len32(inputs.Same) > count:
		drops.Add(dropBadInput, count)
		return
	case inputs.Round < c.round.GetRound():
		drops.Add(dropOldRound, count)
		if !c.conn.ControlPending() {
			c.sendRound()
		}
		return
	}
	c.timeInput(seq, inputs.Tick)
	played.Round = inputs.Round
	var data []byte
	for i, distinct := 0, inputs.Data; i < count; i++ {
		if inputs.Same>>i&1 == 0 {
			data, distinct = distinct[0], distinct[1:]
		}
		age := uint64(i)
		if len(inputs.Ages) > 0 {
			age = uint64(inputs.Ages[i])
		}
		if i >= MaxInputs || len(data) > game.MaxInput || age >= inputs.Tick {
			drops.Inc(dropBadInput)
			continue
		}
		input := Input{Tick: inputs.Tick - age, Data: data}
		if len(inputs.ViewLags) > 0 {
			input.ViewLag = inputs.ViewLags[i]
		}
		passed := &c.inputs.passed[input.Tick%uint64(len(c.inputs.passed))]
		if *passed == input.Tick {
			continue
		}
		if input.Tick <= c.ticks.last+surelyFiled {
			*passed = input.Tick
		}
		played.Inputs = append(played.Inputs, input)
	}
}

func onePerInput(bytes []byte, count int) bool { return len(bytes) == 0 || len(bytes) == count }

// timeInput goes by the newest packet and not the highest tick, since a client may set its clock back.
func (c *Connection) timeInput(seq, tick uint64) {
	if seq < c.inputs.seq || !c.ticks.running {
		return
	}
	c.inputs.seq = seq
	if tick == c.inputs.newest {
		return
	}
	const farthest = 1 << 16 // ticks; keeps the product from overflowing
	ahead := min(max(int64(tick-c.ticks.last), -farthest), farthest)
	c.inputs.newest = tick
	c.inputs.early = c.ticks.due + time.Duration(ahead)*c.ticks.period - c.now
}

func (c *Connection) fillReport(report *wirev1.InputReport, missed uint64) {
	counts := c.conn.Counts()
	*report = wirev1.InputReport{
		Tick: c.ticks.last, NewestInput: c.inputs.newest,
		EarlyUs: int32(min(max(c.inputs.early.Microseconds(), math.MinInt32), math.MaxInt32)),
		Packets: counts.Received, Gaps: counts.Gaps, MissedInputs: missed,
	}
}
