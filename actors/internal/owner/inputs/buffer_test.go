package inputs

import "testing"

func file(b *Buffer, next uint64, ticks ...uint64) {
	for _, tick := range ticks {
		if b.Judge(next, tick) == Wanted {
			b.File(next, Input{Tick: tick})
		}
	}
}

func TestAnInputRunsOnceThoughItsOwnPacketIsLost(t *testing.T) {
	b := NewBuffer(Window{Behind: 8, Ahead: 12})
	file(&b, 100, 100)
	for _, tick := range []uint64{100, 101, 102} {
		if input := b.Take(tick); input == nil || input.Tick != tick {
			t.Errorf("tick %d got %v", tick, input)
		}
		file(&b, tick+1, 102, 101, 100)
	}
	if input := b.Take(103); input != nil || b.Missed() != 0 {
		t.Errorf("tick 103 got %v, with %d missed", input, b.Missed())
	}
}

func TestTheWindow(t *testing.T) {
	b := NewBuffer(Window{Behind: 8, Ahead: 12})
	for tick, want := range map[uint64]Verdict{91: TooLate, 92: Wanted, 112: Wanted, 113: TooEarly} {
		if got := b.Judge(100, tick); got != want {
			t.Errorf("tick %d: got %v, want %v", tick, got, want)
		}
	}
}

func TestALateInputStandsInAndCountsAsMissed(t *testing.T) {
	b := NewBuffer(Window{Behind: 8, Ahead: 12})
	file(&b, 10, 10)
	b.Take(10)
	file(&b, 14, 12, 11)
	if input := b.Take(14); input == nil || input.Tick != 12 || b.Take(15) != nil || b.Missed() != 2 {
		t.Errorf("got %v, with %d missed", input, b.Missed())
	}
}
