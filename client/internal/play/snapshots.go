package play

import (
	"errors"
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// snapshots keeps the entities that the client may see, and knows what to tell the server of them.
type snapshots struct {
	// view holds a state of this epoch, and its tick only rises.
	epoch uint64
	view  snapshot.Decoder

	assembler snapshot.Assembler
	// ack is the stamp of the newest snapshot applied from this link. The server keeps a link's
	// bases to itself, so one from an earlier link is never named.
	ack    snapshot.Stamp
	format snapshot.Format
	// wantFull is set from a snapshot that could not be applied until a full one is.
	wantFull bool

	// These are totals over all links.
	applied, updates, malformed, hashMismatches uint64
}

func (s *snapshots) newEpoch(epoch uint64) { s.epoch, s.view = epoch, snapshot.Decoder{} }

func (s *snapshots) newLink(features reliable.Features) {
	s.assembler, s.ack, s.wantFull, s.format = snapshot.Assembler{}, 0, false, snapshot.Whole
	if features.Has(wirev1.Feature_FEATURE_DELTAS) {
		s.format = snapshot.Delta
	}
	// A match that is asleep may have no later tick to show than the last link's.
	s.view.Reopen()
}

// receive takes a snapshot or a fragment of one, and reports whether the view has moved to its tick.
func (s *snapshots) receive(piece *wirev1.Snapshot, now time.Duration) bool {
	header := snapshot.Header{Tick: piece.Tick, Revision: piece.Revision, Base: piece.BaseTick, Hash: piece.Hash, Partial: piece.Partial, Format: s.format}
	if piece.Epoch != s.epoch || !s.view.Wants(header) || (s.wantFull && piece.BaseTick != 0) {
		return false
	}
	body, complete, err := s.assembler.Add(now, header, piece.Fragment, piece.Fragments, piece.Body)
	if err != nil {
		s.malformed++
	}
	if !complete {
		return false
	}
	if err := s.view.Apply(header, body); err != nil {
		s.wantFull = true
		if errors.Is(err, snapshot.ErrHash) {
			s.hashMismatches++
		}
		return false
	}
	s.ack, s.wantFull = header.Stamp(), false
	s.updates += uint64(s.view.Updates())
	s.applied++
	return true
}
