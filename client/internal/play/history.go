package play

import (
	"bytes"
	"time"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// maxReplay bounds the ticks that a prediction runs ahead of its snapshot.
	maxReplay = 120
	// keptInputs is a power of two above maxReplay.
	keptInputs = 128
)

// history holds the inputs of recent ticks, to repeat, time and replay. The zero value is empty.
type history struct {
	// recent holds every tick from first to last, by tick modulo its length. It is empty if last is 0.
	recent      [keptInputs]input
	first, last uint64
	wire        wirev1.Inputs
}

type input struct {
	// data is shared between ticks, and never changed.
	data []byte
	// origin is the clock's when the input was made.
	origin time.Duration
	// viewLag is how many ticks before its own the view on screen was, or 0 if unknown.
	viewLag uint8
}

func (h *history) clear() { h.first, h.last = 0, 0 }

func (h *history) find(tick uint64) *input {
	if tick == 0 || tick < h.first || tick > h.last {
		return nil
	}
	return &h.recent[tick%keptInputs]
}

// add files an input. A tick that does not follow the last starts the history afresh.
func (h *history) add(tick uint64, made input) {
	if h.last == 0 || tick != h.last+1 {
		h.first = tick
	} else if tick-h.first == keptInputs {
		h.first++
	}
	h.last = tick
	h.recent[tick%keptInputs] = made
}

// newest returns up to count inputs in wire form, valid until the next call. There must be one.
// With compact, one that equals the next newer is left out.
func (h *history) newest(count int, round uint32, compact bool) *wirev1.Inputs {
	w := &h.wire
	w.Tick, w.Round, w.Same, w.Data, w.ViewLags = h.last, round, 0, w.Data[:0], w.ViewLags[:0]
	for age := range min(uint64(count), h.last-h.first+1) {
		made := h.find(h.last - age)
		w.ViewLags = append(w.ViewLags, made.viewLag)
		if compact && age > 0 && bytes.Equal(made.data, w.Data[len(w.Data)-1]) {
			w.Same |= 1 << age
		} else {
			w.Data = append(w.Data, made.data)
		}
	}
	return w
}

// after returns the inputs for the ticks after the given one, oldest first, up to maxReplay.
func (h *history) after(tick uint64) [][]byte {
	if h.last <= tick {
		return nil
	}
	replay := make([][]byte, min(h.last-tick, maxReplay))
	for i := range replay {
		if made := h.find(tick + 1 + uint64(i)); made != nil {
			replay[i] = made.data
		}
	}
	return replay
}
