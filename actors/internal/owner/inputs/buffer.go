// Package inputs files one player's per-tick inputs until their ticks run.
package inputs

// Window is how far from the next tick an input may be.
type Window struct {
	Behind, Ahead int
}

// Verdict is what a Buffer makes of an input's tick.
type Verdict uint8

// The verdicts.
const (
	Wanted Verdict = iota
	// Repeat is the usual fate of an input, since each is sent several times.
	Repeat
	TooLate
	TooEarly
)

// Input is one filed input.
type Input struct {
	Tick uint64
	// ViewLag is how many ticks before Tick the player's screen was.
	ViewLag uint32
	Data    []byte
}

// Buffer holds the inputs of one seat.
type Buffer struct {
	window Window
	ahead  []Input
	// late is the newest input that came after its tick.
	late Input
	// taken is the tick of the last input handed out, or 0 at the start of a run of inputs.
	taken  uint64
	missed uint64
}

// NewBuffer returns an empty buffer.
func NewBuffer(window Window) Buffer {
	return Buffer{window: window, ahead: make([]Input, window.Ahead+1)}
}

// Judge tells whether an input is worth validating and filing, when tick next is still to run.
func (b *Buffer) Judge(next, tick uint64) Verdict {
	switch {
	case tick > next+uint64(b.window.Ahead):
		return TooEarly
	case tick <= b.taken || tick <= b.late.Tick || b.slot(tick).Tick == tick:
		return Repeat
	case tick+uint64(b.window.Behind) < next:
		return TooLate
	default:
		return Wanted
	}
}

// File copies an input that was judged Wanted.
func (b *Buffer) File(next uint64, input Input) {
	slot := &b.late
	if input.Tick >= next {
		slot = b.slot(input.Tick)
	}
	slot.Tick, slot.ViewLag, slot.Data = input.Tick, input.ViewLag, append(slot.Data[:0], input.Data...)
}

// Take returns a tick's own input, or else a late one that is newer than the last taken, or nil.
// The result lasts until the next File.
func (b *Buffer) Take(tick uint64) *Input {
	input := b.slot(tick)
	if input.Tick != tick {
		input = &b.late
		if input.Tick <= b.taken {
			return nil
		}
		b.missed++
	}
	// A gap counts once a later input shows that the player had not simply stopped.
	if b.taken != 0 {
		b.missed += input.Tick - b.taken - 1
	}
	b.taken = input.Tick
	return input
}

// Missed counts the inputs that were not there when their tick ran.
func (b *Buffer) Missed() uint64 { return b.missed }

// Clear forgets the inputs, as at a new round or on a new link.
func (b *Buffer) Clear() {
	for i := range b.ahead {
		b.ahead[i].Tick = 0
	}
	b.late.Tick, b.taken = 0, 0
}

func (b *Buffer) slot(tick uint64) *Input { return &b.ahead[tick%uint64(len(b.ahead))] }
