package store

import (
	"errors"
	"slices"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// Refused reports whether a write failed for a cause that a retry would meet again, and so did not
// happen.
func Refused(err error) bool {
	return isAny(err, rpctypes.ErrLeaseNotFound, rpctypes.ErrTooManyOps, rpctypes.ErrDuplicateKey, rpctypes.ErrRequestTooLarge,
		rpctypes.ErrNoSpace, rpctypes.ErrPermissionDenied)
}

// NoSpace reports whether a request failed because etcd is full.
func NoSpace(err error) bool { return errors.Is(err, rpctypes.ErrNoSpace) }

// Denied reports whether etcd does not accept this node's user for a request.
func Denied(err error) bool {
	return isAny(err, rpctypes.ErrAuthFailed, rpctypes.ErrUserEmpty, rpctypes.ErrPermissionDenied)
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
