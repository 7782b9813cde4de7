package reliable

import (
	"errors"
	"slices"
	"testing"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func accept(in *Inbox, numbers ...uint64) (delivered []uint64) {
	for _, number := range numbers {
		_ = in.Accept([]*wirev1.Message{{Number: number, Payload: []byte{1}}})
	}
	for message, ok := in.Pop(); ok; message, ok = in.Pop() {
		delivered = append(delivered, message.Number)
	}
	return delivered
}

func TestInboxDropsRepeats(t *testing.T) {
	if got := accept(new(Inbox), 1, 2, 2, 1, 3); !slices.Equal(got, []uint64{1, 2, 3}) {
		t.Fatal(got)
	}
}

func TestInboxHoldsEarlyMessages(t *testing.T) {
	var in Inbox
	accept(&in, 1, 2)
	if got := accept(&in, 4); got != nil {
		t.Fatal(got)
	}
	if got := accept(&in, 3); !slices.Equal(got, []uint64{3, 4}) {
		t.Fatal(got)
	}
}

func TestInboxWindowOpensOnCommit(t *testing.T) {
	var in Inbox
	beyond := []*wirev1.Message{{Number: WindowMessages + 1}}
	accept(&in, 1)
	if err := in.Accept(beyond); !errors.Is(err, ErrBeyondWindow) {
		t.Fatal(err)
	}
	in.Commit(1)
	if err := in.Accept(beyond); err != nil {
		t.Fatal(err)
	}
}

func TestInboxCommitSkipsWhatCameAnotherWay(t *testing.T) {
	var in Inbox
	accept(&in, 1, 3, 5)
	in.Commit(4)
	if got := accept(&in, 2); !slices.Equal(got, []uint64{5}) || in.bytes != 1 {
		t.Fatalf("delivered %v, and holds %d bytes", got, in.bytes)
	}
}

func TestInboxBoundsReassembly(t *testing.T) {
	var in Inbox
	kept := 0
	for number := uint64(2); number < 100; number++ {
		if in.Accept([]*wirev1.Message{{Number: number, Fragment: 63, Fragments: 64, Payload: []byte{1}}}) == nil {
			kept++
		}
	}
	if kept != WindowBytes/63001 {
		t.Fatalf("began %d messages of 63 KB", kept)
	}
	in.DropWaiting()
	if in.bytes != 0 {
		t.Fatalf("still holds %d bytes", in.bytes)
	}
}

func TestInboxRefusesBadFragments(t *testing.T) {
	full := make([]byte, FragmentSize)
	for name, messages := range map[string][]*wirev1.Message{
		"no first number": {{}},
		"uncut":           {{Number: 1, Payload: make([]byte, FragmentSize+1)}},
		"index alone":     {{Number: 1, Fragment: 1}},
		"index past":      {{Number: 1, Fragment: 2, Fragments: 2, Payload: full}},
		"short piece":     {{Number: 1, Fragments: 2, Payload: []byte{1}}},
		"empty last":      {{Number: 1, Fragment: 1, Fragments: 2}},
		"too many":        {{Number: 1, Fragments: maxFragments + 1, Payload: full}},
		"too long":        {{Number: 1, Fragment: maxFragments - 1, Fragments: maxFragments, Payload: full}},
		"count changes":   {{Number: 1, Fragments: 2, Payload: full}, {Number: 1, Fragment: 2, Fragments: 3, Payload: full}},
	} {
		var in Inbox
		if err := in.Accept(messages); !errors.Is(err, ErrMalformed) || accept(&in) != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
