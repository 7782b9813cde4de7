package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// maxUnrun bounds the entries that a seek holds in the hope of a checkpoint that makes them needless.
const maxUnrun = 8 << 20

var errNoTick = errors.New("the replay does not have that tick")

// Place is a match that has been run up to some tick.
type Place struct {
	Match *sim.Sim
	// Next is the entry that follows, if the replay has it.
	Next *logv1.Entry
	// Short says why the replay stops before the tick that was sought, unless the match ended there.
	Short error
}

// Note says why the place is before the tick that was sought, unless the match ended there.
func (p Place) Note(sought uint64) string {
	switch {
	case p.Short != nil:
		return p.Short.Error()
	case p.Match.Tick() < sought && sought < p.Next.GetTick():
		return fmt.Sprintf("the match slept from tick %d until %d", p.Match.Tick(), p.Next.Tick)
	}
	return ""
}

// Seek runs a replay up to a tick, from the last checkpoint before it.
func Seek(ctx context.Context, file io.Reader, games []game.Definition, tick uint64) (Place, error) {
	r, err := newReader(file)
	if err != nil {
		return Place{}, err
	}
	s := seeker{games: games}
	for {
		next, err := r.next()
		switch {
		case err != nil:
			return s.stopShort(ctx, tick, err)
		case next.kind != kindCheckpoint && next.kind != kindEntry:
		case next.number > tick:
			return s.stopBefore(ctx, tick, next)
		case next.kind == kindCheckpoint:
			s.checkpoint, s.match, s.unrun, s.unrunBytes = slices.Clone(next.data), nil, nil, 0
		default:
			s.unrun, s.unrunBytes = append(s.unrun, slices.Clone(next.data)), s.unrunBytes+len(next.data)
		}
		if s.unrunBytes > maxUnrun {
			// A later stretch may be this version's, so a failure is kept for when it matters.
			_ = s.run(ctx)
		}
	}
}

// SeekBefore stops just ahead of a tick, whose entry is then the Next.
func SeekBefore(ctx context.Context, file io.Reader, games []game.Definition, tick uint64) (Place, error) {
	place, err := Seek(ctx, file, games, max(tick, 1)-1)
	if err == nil && place.Next.GetTick() != max(tick, 1) {
		err = cmp.Or(place.Short, fmt.Errorf("tick %d never ran: the match was asleep, or had ended", tick))
	}
	return place, err
}

type seeker struct {
	games []game.Definition
	// match is built from checkpoint when it is first needed, and has yet to run unrun.
	checkpoint []byte
	match      *sim.Sim
	failure    error
	unrun      [][]byte
	unrunBytes int
}

func (s *seeker) stopShort(ctx context.Context, tick uint64, why error) (Place, error) {
	if s.checkpoint == nil && !errors.Is(why, io.EOF) {
		return Place{}, why
	}
	if err := s.run(ctx); err != nil {
		return Place{}, err
	}
	place := Place{Match: s.match}
	switch {
	case s.match.Ending() != nil || s.match.Tick() == tick:
	case errors.Is(why, io.EOF):
		place.Short = fmt.Errorf("the replay stops at tick %d: the match is running or asleep, or was lost", s.match.Tick())
	default:
		place.Short = why
	}
	return place, nil
}

func (s *seeker) stopBefore(ctx context.Context, tick uint64, next record) (Place, error) {
	if err := s.run(ctx); err != nil {
		return Place{}, err
	}
	place := Place{Match: s.match}
	if next.kind == kindEntry {
		place.Next = new(logv1.Entry)
		return place, place.Next.UnmarshalVT(next.data)
	}
	if s.match.Tick() < tick {
		place.Short = fmt.Errorf("ticks %d to %d were not recorded", s.match.Tick()+1, next.number)
	}
	return place, nil
}

func (s *seeker) run(ctx context.Context) error {
	if s.match == nil {
		s.match, s.failure = s.restore()
	}
	for _, encoded := range s.unrun {
		entry := new(logv1.Entry)
		if s.failure = cmp.Or(s.failure, ctx.Err(), entry.UnmarshalVT(encoded)); s.failure != nil {
			break
		}
		if diverged, err := s.match.Replay(entry); diverged || err != nil {
			s.failure = fmt.Errorf("the game now plays tick %d otherwise than it did: `rally replay verify` shows how", entry.Tick)
		}
	}
	s.unrun, s.unrunBytes = nil, 0
	return s.failure
}

func (s *seeker) restore() (*sim.Sim, error) {
	if s.checkpoint == nil {
		return nil, errNoTick
	}
	header, err := sim.CheckpointHeader(s.checkpoint)
	if err != nil {
		return nil, err
	}
	for _, def := range s.games {
		if def.Name == header.Start.GetGame() && cmp.Or(def.Version, 1) == int(header.Version) {
			return sim.Restore(def, s.checkpoint)
		}
	}
	return nil, fmt.Errorf("%w: version %d of %q played that tick, and this binary lacks it", ErrOtherGame, header.Version, header.Start.GetGame())
}
