package cluster

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rally/rally/actors"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// The ways in which a call can fail. Test for them with errors.Is; the text may say more.
var (
	// ErrUnavailable means that etcd or the owner did not answer. The call may have taken effect.
	ErrUnavailable = errors.New("the cluster is unavailable")
	// ErrNotFound means that no such match or node is known.
	ErrNotFound = errors.New("not found")
	// ErrUnknownGame means that no node has the game, in the version and region asked for.
	ErrUnknownGame = errors.New("no node hosts the game")
	// ErrNoRoom means that every node that has the game is full, overloaded or draining.
	ErrNoRoom = errors.New("no node has room for another match")
	// ErrNeedsUpgrade means that the nodes which would have to carry out a call lack a feature.
	ErrNeedsUpgrade = errors.New("a node must be upgraded first")
	// ErrNoMatchOptions is the case of that for a new match.
	ErrNoMatchOptions = fmt.Errorf("%w: every node that hosts the game runs a release without seat data, lifetimes and attributes", ErrNeedsUpgrade)
	// ErrDamaged and ErrUnloadable are why a parked match cannot be woken: its checkpoint is damaged or
	// missing, or no node's version of the game loads it. The match is kept.
	ErrDamaged    = errors.New("the parked match cannot be read")
	ErrUnloadable = errors.New("the parked match cannot be loaded")
	// ErrConflict means that a condition of the side writes failed, or the match id was taken.
	ErrConflict = errors.New("a condition of the transaction failed")
)

// What a match itself refuses with, on whichever node it runs.
var (
	ErrEnded         = actors.ErrEnded
	ErrInvalid       = actors.ErrRefused
	ErrMatchFull     = actors.ErrFull
	ErrLocked        = actors.ErrLocked
	ErrKeyReused     = actors.ErrKeyReused
	ErrAlreadySeated = actors.ErrSeated
	ErrNoSeat        = actors.ErrNoSeat
)

var (
	errStoreDown     = fmt.Errorf("%w: etcd does not answer, or refuses this node", ErrUnavailable)
	errNotOwner      = fmt.Errorf("%w: the match is moving to another node", ErrUnavailable)
	errUnreachable   = fmt.Errorf("%w: a node does not answer", ErrUnavailable)
	errStillCreating = fmt.Errorf("%w: an earlier attempt to create the match is still under way", ErrUnavailable)
	errClosing       = fmt.Errorf("%w: the match has ended, and its result waits for the calls of the game's last step; ask again", ErrUnavailable)
	errStillWaking   = fmt.Errorf("%w: the match is still waking", ErrUnavailable)
	errPaused        = fmt.Errorf("%w", ErrUnavailable)
	errUnknownCall   = fmt.Errorf("%w: a node runs an older release, which lacks this call", ErrUnavailable)
)

func unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

// failures pairs each error with its name between nodes. The first that fits is used.
var failures = []struct {
	failure peerv1.Failure
	err     error
}{
	{peerv1.Failure_FAILURE_NOT_OWNER, errNotOwner},
	{peerv1.Failure_FAILURE_NOT_OWNER, actors.ErrClosed},
	{peerv1.Failure_FAILURE_UNKNOWN_CALL, errUnknownCall},
	{peerv1.Failure_FAILURE_CLOSING, errClosing},
	{peerv1.Failure_FAILURE_DAMAGED, ErrDamaged},
	{peerv1.Failure_FAILURE_UNLOADABLE, ErrUnloadable},
	{peerv1.Failure_FAILURE_NO_ROOM, ErrNoRoom},
	{peerv1.Failure_FAILURE_CONFLICT, ErrConflict},
	{peerv1.Failure_FAILURE_INVALID, ErrInvalid},
	{peerv1.Failure_FAILURE_ENDED, ErrEnded},
	{peerv1.Failure_FAILURE_MATCH_FULL, ErrMatchFull},
	{peerv1.Failure_FAILURE_MATCH_FULL, ErrLocked},
	{peerv1.Failure_FAILURE_KEY_REUSED, ErrKeyReused},
	{peerv1.Failure_FAILURE_ALREADY_SEATED, ErrAlreadySeated},
	{peerv1.Failure_FAILURE_NO_SEAT, ErrNoSeat},
}

// failed makes the reply to a call that was not carried out.
func failed(err error) *peerv1.Reply {
	reply := &peerv1.Reply{Failure: peerv1.Failure_FAILURE_UNAVAILABLE, Detail: strings.ToValidUTF8(err.Error(), "?"), Locked: errors.Is(err, ErrLocked)}
	for _, known := range failures {
		if errors.Is(err, known.err) {
			reply.Failure = known.failure
			break
		}
	}
	return reply
}

// errorOf is the reverse of failed.
func errorOf(reply *peerv1.Reply) error {
	if reply.GetFailure() == peerv1.Failure_FAILURE_UNSPECIFIED {
		return nil
	}
	if reply.GetLocked() {
		return remoteError{ErrLocked, reply.GetDetail()}
	}
	for _, known := range failures {
		if known.failure == reply.GetFailure() {
			return remoteError{known.err, reply.GetDetail()}
		}
	}
	return remoteError{ErrUnavailable, reply.GetDetail()}
}

// remoteError is one of this package's errors, in the words of the node that met it.
type remoteError struct {
	kind error
	text string
}

func (e remoteError) Error() string { return e.text }
func (e remoteError) Unwrap() error { return e.kind }
