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
	// ErrEnded means that the match is over.
	ErrEnded = errors.New("the match has ended")
	// ErrUnknownGame means that no node has the game, in the version and region asked for.
	ErrUnknownGame = errors.New("no node hosts the game")
	// ErrNoRoom means that every node that has the game is full, overloaded or draining.
	ErrNoRoom = errors.New("no node has room for another match")
	// ErrConflict means that a condition of the rider failed, or the match id was taken.
	ErrConflict = errors.New("a condition of the transaction failed")
	// ErrInvalid means that the game refused the params or the number of seats.
	ErrInvalid = errors.New("the game refused the match")
	// ErrMatchFull means that the match has too few open seats.
	ErrMatchFull = errors.New("the match has too few open seats")
	// ErrKeyReused means that the idempotency key was used for another request.
	ErrKeyReused = errors.New("the key was used for another request")
	// ErrAlreadySeated means that a player has a seat in the match already.
	ErrAlreadySeated = errors.New("the player already has a seat")
	// ErrNoSeat means that the player has no seat in the match.
	ErrNoSeat = errors.New("the player has no seat in the match")
)

var (
	errStoreDown   = fmt.Errorf("%w: etcd does not answer", ErrUnavailable)
	errNotOwner    = fmt.Errorf("%w: the match is moving to another node", ErrUnavailable)
	errUnreachable = fmt.Errorf("%w: a node does not answer", ErrUnavailable)
	errUnknownCall = fmt.Errorf("%w: a node runs an older release, which lacks this call", ErrUnavailable)
)

func unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

// failures pairs each error with its name between nodes, and with the actors' error if there is
// one. The first that fits is used.
var failures = []struct {
	failure     peerv1.Failure
	err, actors error
}{
	{peerv1.Failure_FAILURE_NOT_OWNER, errNotOwner, actors.ErrClosed},
	{peerv1.Failure_FAILURE_UNKNOWN_CALL, errUnknownCall, nil},
	{peerv1.Failure_FAILURE_NO_ROOM, ErrNoRoom, actors.ErrUnknownGame},
	{peerv1.Failure_FAILURE_CONFLICT, ErrConflict, nil},
	{peerv1.Failure_FAILURE_INVALID, ErrInvalid, actors.ErrRefused},
	{peerv1.Failure_FAILURE_ENDED, ErrEnded, actors.ErrEnded},
	{peerv1.Failure_FAILURE_MATCH_FULL, ErrMatchFull, actors.ErrFull},
	{peerv1.Failure_FAILURE_KEY_REUSED, ErrKeyReused, actors.ErrKeyReused},
	{peerv1.Failure_FAILURE_ALREADY_SEATED, ErrAlreadySeated, actors.ErrSeated},
	{peerv1.Failure_FAILURE_NO_SEAT, ErrNoSeat, actors.ErrNoSeat},
}

// failed makes the reply to a call that was not carried out.
func failed(err error) *peerv1.Reply {
	reply := &peerv1.Reply{Failure: peerv1.Failure_FAILURE_UNAVAILABLE, Detail: strings.ToValidUTF8(err.Error(), "?")}
	for _, known := range failures {
		if errors.Is(err, known.err) || errors.Is(err, known.actors) {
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
