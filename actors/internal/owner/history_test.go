package owner

import "testing"

func TestAHistoryHoldsOnTo256KiBAfterABurst(t *testing.T) {
	for burst, kept := range map[int]bool{256 << 10: true, 256<<10 + 1: false} {
		h := history{buffer: make([]byte, burst)}
		h.restart(nil)
		if cap(h.buffer) != burst {
			t.Errorf("a buffer of %d bytes was dropped while it was being used", burst)
		}
		h.restart(nil)
		if (h.buffer != nil) != kept {
			t.Errorf("after a quiet second, a buffer of %d bytes is kept: %v", burst, !kept)
		}
	}
}
