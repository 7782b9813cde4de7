// Package story tells what happened in a match, from its replay alone. It runs no game, so any binary
// can read any version's replay.
package story

import (
	"errors"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/rally/rally/internal/sim/inspect"
	"github.com/rally/rally/internal/sim/replay"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// Kind is that of a happening.
type Kind = rallyv1.HappeningKind

// KindName is such as "leave".
func KindName(kind Kind) string {
	return strings.ToLower(strings.TrimPrefix(kind.String(), "HAPPENING_KIND_"))
}

// Filter picks happenings. Its zero value passes all but inputs. A gap always passes.
type Filter struct {
	PlayerID string
	// To is 0 for the end.
	From, To uint64
	Kinds    []Kind
}

func (f Filter) wants(kind Kind) bool {
	return slices.Contains(f.Kinds, kind) || len(f.Kinds) == 0 && kind != input || kind == gap
}

// concerns holds for what was the player's, everyone's, or mentions the player.
func (f Filter) concerns(h *rallyv1.Happening) bool {
	switch {
	case f.PlayerID == "":
		return true
	case len(h.PlayerIds) > 0:
		return slices.Contains(h.PlayerIds, f.PlayerID)
	case h.Kind == call || h.Kind == answer || h.Kind == log:
		return mentions(h.Text, f.PlayerID) || h.Value != nil && mentions(strings.ReplaceAll(inspect.Text(h.Value), `\"`, `"`), f.PlayerID)
	}
	return true
}

// mentions does not find "p1" in "p12".
func mentions(text, id string) bool {
	isWord := func(b byte) bool { return b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z' }
	for from := 0; ; from++ {
		at := strings.Index(text[from:], id)
		if at < 0 {
			return false
		}
		from += at
		if end := from + len(id); (from == 0 || !isWord(text[from-1])) && (end == len(text) || !isWord(text[end])) {
			return true
		}
	}
}

// Story is one reading of a replay.
type Story struct {
	Filter
	// LastTick is the last that has been read.
	LastTick uint64
	// Begun says that the match's first state has been read, and Met that the filter's player has had a seat.
	Begun, Met bool
	// Err is why the file could not be read to its end, of which a last gap has told.
	Err error
}

// Tell yields the happenings in order.
func (s *Story) Tell(file io.Reader) iter.Seq[*rallyv1.Happening] {
	return func(yield func(*rallyv1.Happening) bool) {
		n := newNarrator(s.Filter)
		for part, err := range replay.Parts(file) {
			if err != nil {
				s.Err, part.Damage = err, err.Error()
			}
			if errors.Is(err, replay.ErrNotReplay) || s.To != 0 && max(part.Entry.GetTick(), part.Checkpoint.GetTick()) > s.To {
				return
			}
			told := n.take(part)
			s.LastTick, s.Begun, s.Met = n.tick, n.begun, n.met
			for _, h := range told {
				if !yield(h) {
					return
				}
			}
		}
	}
}
