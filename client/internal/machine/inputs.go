package machine

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/rally/rally/game"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// MaxReplay bounds the ticks that a prediction runs ahead of its snapshot.
	MaxReplay = 120
	// keptInputs is a power of two above MaxReplay.
	keptInputs = 128
)

// inputs holds the player's present input, and what was sent for recent ticks.
type inputs struct {
	held []byte
	// seen is the tick that was on screen when held was set, or zero.
	seen uint64

	// recent holds the ticks from first to last, by tick modulo its length. It is empty if last is 0.
	recent      [keptInputs]input
	first, last uint64
	wire        wirev1.Inputs
}

type input struct {
	data []byte
	// origin is the clock's when the input was made.
	origin  time.Duration
	viewLag uint8
}

func (in *inputs) forget() { in.first, in.last = 0, 0 }

func (in *inputs) find(tick uint64) *input {
	if tick == 0 || tick < in.first || tick > in.last {
		return nil
	}
	return &in.recent[tick%keptInputs]
}

func (in *inputs) record(tick uint64, origin time.Duration) {
	if in.last == 0 || tick != in.last+1 {
		in.first = tick
	} else if tick-in.first == keptInputs {
		in.first++
	}
	in.last = tick
	made := input{data: in.held, origin: origin}
	if in.seen != 0 && in.seen < tick {
		made.viewLag = uint8(min(tick-in.seen, math.MaxUint8))
	}
	in.recent[tick%keptInputs] = made
}

// newest returns up to count inputs in wire form, valid until the next call.
func (in *inputs) newest(count int, round uint32) *wirev1.Inputs {
	w := &in.wire
	w.Tick, w.Round, w.Data, w.ViewLags = in.last, round, w.Data[:0], w.ViewLags[:0]
	for age := range min(uint64(count), in.last-in.first+1) {
		made := in.find(in.last - age)
		w.Data, w.ViewLags = append(w.Data, made.data), append(w.ViewLags, made.viewLag)
	}
	return w
}

// SetInput sets the input for every tick from now on, and the tick that was on screen when it was
// made. An empty input stops them.
func (m *Machine) SetInput(data []byte, seen uint64) error {
	switch {
	case len(data) > game.MaxInput:
		return fmt.Errorf("%w: an input of %d bytes is over the limit of %d", ErrTooLarge, len(data), game.MaxInput)
	case m.welcome.GetSpectator():
		return ErrSpectator
	case !bytes.Equal(data, m.inputs.held):
		m.inputs.held = bytes.Clone(data)
	}
	m.inputs.seen = seen
	return nil
}

// InputsAfter returns the inputs for the ticks after the given one, oldest first, up to MaxReplay.
// A tick for which none was sent has nil. The inputs must not be changed.
func (m *Machine) InputsAfter(tick uint64) [][]byte {
	if m.inputs.last <= tick {
		return nil
	}
	replay := make([][]byte, min(m.inputs.last-tick, MaxReplay))
	for i := range replay {
		if made := m.inputs.find(tick + 1 + uint64(i)); made != nil {
			replay[i] = made.data
		}
	}
	return replay
}

func (m *Machine) sendsInputs() bool { return len(m.inputs.held) > 0 && m.clock.set && m.end == nil }

// tick files the held input under each tick that has come, and reports whether there was one.
func (m *Machine) tick(now time.Duration) bool {
	if !m.sendsInputs() || now < m.clock.due() {
		return false
	}
	from, to := m.clock.advance(now)
	// After a short stall of the client's own, the ticks that it skipped may still be in time.
	if to-from >= uint64(m.settings.MaxInputs) {
		from = to
	}
	for tick := from; tick <= to; tick++ {
		m.inputs.record(tick, m.clock.origin)
		if m.current != nil {
			m.stats.InputsSent++
		}
	}
	m.clock.slew()
	return true
}
