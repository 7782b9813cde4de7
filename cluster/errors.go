package cluster

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rally/rally/actors"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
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
