package reliable

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

func half(which, number byte, data string) []byte {
	return append([]byte{which, 0, 0, 0, number}, data...)
}

func TestHalvesJoinInEitherOrderAndOnlyOnce(t *testing.T) {
	e := newEnd(t)
	for i, step := range []struct {
		half []byte
		want string
	}{
		{half(1, 7, "ab"), ""}, {half(2, 8, "z"), ""}, {half(1, 7, "ab"), ""},
		{half(1, 8, "y"), "yz"}, {half(2, 7, "cd"), "abcd"}, {half(2, 7, "cd"), ""},
	} {
		if whole, err := e.Join(step.half); string(whole) != step.want || err != nil {
			t.Errorf("step %d gave %q, %v", i, whole, err)
		}
	}
	for _, bad := range [][]byte{{1}, half(1, 9, ""), half(2, 9, string(make([]byte, 561)))} {
		if _, err := e.Join(bad); !errors.Is(err, ErrBadHalf) {
			t.Errorf("%d bytes: %v", len(bad), err)
		}
	}
}

func TestALinkHolds32Halves(t *testing.T) {
	e := newEnd(t)
	for number := range byte(33) {
		_, _ = e.Join(half(1, number, "a"))
	}
	kept, _ := e.Join(half(2, 1, "b"))
	dropped, _ := e.Join(half(2, 0, "b"))
	if string(kept) != "ab" || dropped != nil {
		t.Errorf("the second gave %q, and the first %q", kept, dropped)
	}
}

func TestALargeMessageIsCutAfterThreeTimeOuts(t *testing.T) {
	a, b := newEnd(t), newEnd(t)
	a.AllowHalves()
	a.push(make([]byte, 1000))
	var whole []byte
	var sent [][]byte
	for _, now := range []time.Duration{0, 200 * ms, 600 * ms, 1400 * ms} {
		whole = a.pack(now)
		a.Emit(whole, now, func(packet []byte) { sent = append(sent, bytes.Clone(packet)) })
	}
	if len(sent) != 5 || !bytes.Equal(sent[3], half(1, 4, string(whole[:len(whole)/2]))) {
		t.Fatalf("%d packets, of which the fourth begins %x", len(sent), sent[3][:5])
	}
	_, _ = b.Join(sent[4])
	if joined, _ := b.Join(sent[3]); !bytes.Equal(joined, whole) {
		t.Error("the halves do not make the envelope")
	}
}
