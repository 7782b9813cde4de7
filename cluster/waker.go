package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// What a match is woken for, as metrics name it.
const (
	forClaim = "claim"
	forCall  = "api"
	forTimer = "timer"
)

const (
	// The timer of a match that cannot be woken is put off by as long as that has lasted, within these.
	leastPostponement = 5 * time.Second
	mostPostponement  = time.Hour
	// maxProblem bounds the text in a record, which may quote a game's error.
	maxProblem = 1000
)

// waker finds a node for each parked match that is asked for.
type waker struct {
	placer  *placer
	records *recordReader
	tasks   *tasks
	instruments

	underWay singleflight.Group
}

// loads reports whether a node could run a parked match, if its game takes the save.
func loads(member *storev1.Member, parked *storev1.Match) bool {
	game, saved := replica.Hosted(member, parked.GetGame()), parked.GetGameVersion()
	return game != nil && game.GetVersion() >= saved && game.GetOldestSave() <= saved && replica.SupportsAll(member, parked.GetNeeds()) &&
		game.GetVersion() != parked.GetParking().GetFatalVersion()
}

// reaches reports whether a node can read every checkpoint that a parked match may have to wake from.
func reaches(member *storev1.Member, parked *storev1.Match) bool {
	parking := parked.GetParking()
	exactInEtcd := parking.GetCheckpoint().GetInEtcd() && !parking.GetAdrift() && !parking.GetRestored()
	return member.GetHasStorage() || !parking.GetUsesStorage() || exactInEtcd
}

// wake returns what there is of a match once it is no longer parked.
func (w *waker) wake(ctx context.Context, parked store.Parked, cause string) (store.Found, error) {
	return once(ctx, &w.underWay, w.tasks, parked.GetId(), func(ctx context.Context) (found store.Found, err error) {
		for found.Parked = parked; found.Parked.Match != nil; {
			live, err := w.place(ctx, found.Parked, cause)
			if err == nil {
				return store.Found{Live: live}, nil
			}
			if !errors.Is(err, ErrConflict) {
				w.noteFailure(ctx, parked.GetId(), err)
				return store.Found{}, err
			}
			if found, err = w.records.lookUp(ctx, parked.GetId()); err != nil {
				return found, err
			}
		}
		return found, nil
	})
}

// place tries nodes in turn. ErrConflict means that the record has changed, and should be read again.
func (w *waker) place(ctx context.Context, parked store.Parked, cause string) (store.Match, error) {
	nodes, err := w.candidates(ctx, parked)
	if err != nil {
		return store.Match{}, err
	}
	failure := ErrNoRoom
	for waker := parked.GetParking().GetWaker(); len(nodes) > 0; {
		// A node that is loading the match already comes first.
		choice := slices.DeleteFunc(slices.Clone(nodes), func(member *storev1.Member) bool { return member.GetId() != waker })
		if len(choice) == 0 {
			choice = nodes
		}
		node, release := w.placer.reserve(choice, &peerv1.Create{Game: parked.GetGame(), Seats: parked.GetSummary().GetSeats()})
		nodes = slices.DeleteFunc(nodes, func(member *storev1.Member) bool { return member == node })
		live, err := w.call(ctx, node, &peerv1.Call{MatchId: parked.GetId(), Kind: &peerv1.Call_Wake{Wake: &peerv1.Wake{Revision: parked.Revision, Cause: cause}}})
		release()
		switch {
		case errors.Is(err, ErrNoRoom):
		case errors.Is(err, ErrUnloadable):
			// Another version may do. The attempt has changed the record.
			failure = err
			version := replica.Hosted(node, parked.GetGame()).GetVersion()
			nodes = slices.DeleteFunc(nodes, func(member *storev1.Member) bool {
				return replica.Hosted(member, parked.GetGame()).GetVersion() == version
			})
			found, err := w.records.lookUp(ctx, parked.GetId())
			if err != nil || found.Parked.Match == nil {
				return store.Match{}, cmp.Or(err, ErrConflict)
			}
			parked = found.Parked
		default:
			return live, err
		}
	}
	return store.Match{}, failure
}

func (w *waker) call(ctx context.Context, node *storev1.Member, call *peerv1.Call) (store.Match, error) {
	roster := w.placer.roster
	ctx, cancel := context.WithTimeout(ctx, roster.callTimeout)
	defer cancel()
	reply, err := roster.caller.call(ctx, node.GetId(), call)
	if err == nil {
		// The next placement must count this match.
		watchCtx, cancel := context.WithTimeout(ctx, watchWait)
		defer cancel()
		_ = roster.directory.Reach(watchCtx, reply.GetRevision())
	}
	return store.Match{Match: reply.GetMatch(), Revision: reply.GetRevision()}, err
}

// candidates lists the nodes that may wake a match now, or says why none may.
func (w *waker) candidates(ctx context.Context, parked store.Parked) ([]*storev1.Member, error) {
	roster, parking := w.placer.roster, parked.GetParking()
	if err := roster.Ready(); err != nil {
		return nil, unavailable(err)
	}
	if waker := parking.GetWaker(); waker != 0 && (roster.directory.Member(waker) == nil || roster.replication.suspects(waker)) {
		if roster.directory.Member(waker) != nil && roster.replication.silent(waker) {
			return nil, errUnreachable
		}
		_, err := w.records.amend(ctx, parked, func(next *storev1.Match) { replica.SetBack(next, time.Now()) })
		return nil, cmp.Or(err, ErrConflict)
	}
	nodes := slices.DeleteFunc(roster.Members(), func(member *storev1.Member) bool { return !loads(member, parked.Match) })
	switch until := time.UnixMilli(parking.GetPausedUntilUnixMs()); {
	case len(nodes) == 0 && parking.GetFatalVersion() != 0:
		return nil, fmt.Errorf("%w: version %d of %s killed or hung a node while loading it, and no node has another that may; the nodes' logs say more",
			ErrUnloadable, parking.GetFatalVersion(), parked.GetGame())
	case len(nodes) == 0:
		return nil, fmt.Errorf("%w: version %d of %s saved it, and no node has a version that loads such saves", ErrUnloadable, parked.GetGameVersion(), parked.GetGame())
	case !slices.ContainsFunc(nodes, func(member *storev1.Member) bool { return reaches(member, parked.Match) }):
		return nil, fmt.Errorf("%w: it is in storage, and the nodes were started without --storage", ErrUnloadable)
	case time.Now().Before(until):
		return nil, fmt.Errorf("%w: its nodes died soon after waking it %d times in a row, so it stays parked until %s",
			errPaused, parking.GetSetbacks(), until.UTC().Format(time.RFC3339))
	}
	nodes = slices.DeleteFunc(nodes, func(member *storev1.Member) bool {
		return !reaches(member, parked.Match) || member.GetDraining() || roster.replication.suspects(member.GetId())
	})
	abroad := func(member *storev1.Member) bool {
		return parked.GetRegion() != "" && member.GetRegion() != parked.GetRegion()
	}
	if atHome := slices.DeleteFunc(slices.Clone(nodes), abroad); len(atHome) > 0 {
		return atHome, nil
	}
	return nodes, nil
}

// lasting reports whether a failure to wake a match is the match's own, and will not pass by itself soon.
func lasting(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, ErrUnloadable) || errors.Is(err, errPaused)
}

// noteFailure puts a lasting failure in the record, for the API to show, and puts off its timer.
func (w *waker) noteFailure(ctx context.Context, id string, failure error) {
	if !lasting(failure) {
		return
	}
	w.metrics.WakeFailures.Inc()
	found, err := w.records.lookUp(ctx, id)
	parking, now := found.Parked.GetParking(), time.Now()
	problem := strings.ToValidUTF8(failure.Error()[:min(len(failure.Error()), maxProblem)], "?")
	if err != nil || parking == nil || parking.GetProblem() == problem && parking.GetWakeUnixMs() > now.UnixMilli() {
		return
	}
	w.log.ErrorContext(telemetry.Under(ctx, found.Parked.GetTraceparent()), "a parked match cannot be woken, and is kept", "match", id, "error", problem)
	_, _ = w.records.amend(ctx, found.Parked, func(next *storev1.Match) {
		p := next.Parking
		p.Problem, p.ProblemUnixMs = problem, cmp.Or(p.GetProblemUnixMs(), now.UnixMilli())
		again := now.Add(min(max(now.Sub(time.UnixMilli(p.ProblemUnixMs)), leastPostponement), mostPostponement))
		p.WakeUnixMs = max(p.GetWakeUnixMs(), again.UnixMilli())
	})
}
