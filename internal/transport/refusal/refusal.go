// Package refusal holds the final answers with which a cluster turns a client away. They arrive as
// an OpenStatus while a link opens, or as a CloseReason on an open one, and mean the same either way.
package refusal

import (
	"errors"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

type refusal string

func (r refusal) Error() string { return string(r) }

// The refusals. Another attempt with the same token would get the same one.
var (
	ErrBadToken     error = refusal("the token is damaged or from another cluster")
	ErrWrongVersion error = refusal("the server speaks another protocol version")
	ErrMatchOver    error = refusal("the match is over")
	ErrExpired      error = refusal("the token has expired")
	ErrSeatGone     error = refusal("the seat is gone")
	ErrReplaced     error = refusal("another client has taken the seat")
	ErrFull         error = refusal("the match takes no more spectators")
	ErrCannotWake   error = refusal("the match is parked, and its checkpoint is damaged or loads on no node")
)

// Is reports whether an error is, or wraps, a refusal.
func Is(err error) bool { return errors.As(err, new(refusal)) }

var byStatus = map[wirev1.OpenStatus]error{
	wirev1.OpenStatus_OPEN_STATUS_BAD_TOKEN:     ErrBadToken,
	wirev1.OpenStatus_OPEN_STATUS_WRONG_VERSION: ErrWrongVersion,
	wirev1.OpenStatus_OPEN_STATUS_MATCH_OVER:    ErrMatchOver,
	wirev1.OpenStatus_OPEN_STATUS_CANNOT_WAKE:   ErrCannotWake,
}

// OfStatus is the refusal that a status stands for, or nil if it is none.
func OfStatus(status wirev1.OpenStatus) error { return byStatus[status] }

// OfReply is OfStatus, with what else the reply says.
func OfReply(reply *wirev1.OpenReply) error {
	err := OfStatus(reply.GetStatus())
	if errors.Is(err, ErrMatchOver) && reply.GetEndReason() != "" {
		return ended{reply.GetEndReason()}
	}
	return err
}

// ended is ErrMatchOver for a match whose ending is known.
type ended struct{ reason string }

func (e ended) Error() string { return ErrMatchOver.Error() + ": " + e.reason }
func (e ended) Unwrap() error { return ErrMatchOver }

// EndReason is why the match ended, if an error says so.
func EndReason(err error) string {
	over, _ := errors.AsType[ended](err)
	return over.reason
}

var byReason = map[wirev1.CloseReason]error{
	wirev1.CloseReason_CLOSE_REASON_BAD_TOKEN:     ErrBadToken,
	wirev1.CloseReason_CLOSE_REASON_WRONG_VERSION: ErrWrongVersion,
	wirev1.CloseReason_CLOSE_REASON_MATCH_OVER:    ErrMatchOver,
	wirev1.CloseReason_CLOSE_REASON_TOKEN_EXPIRED: ErrExpired,
	wirev1.CloseReason_CLOSE_REASON_SEAT_GONE:     ErrSeatGone,
	wirev1.CloseReason_CLOSE_REASON_REPLACED:      ErrReplaced,
	wirev1.CloseReason_CLOSE_REASON_FULL:          ErrFull,
}

// OfReason is the refusal that a reason stands for, or nil if it ends only the one link.
func OfReason(reason wirev1.CloseReason) error { return byReason[reason] }
