package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/rally/rally/actors"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// How long the calls of a game's last step are waited for.
const (
	// closeWait is under an API call's usual time-out, so that its caller learns what the result waits for.
	closeWait = 3 * time.Second
	// shutDownWait gives each such call one whole attempt before its node exits.
	shutDownWait = 11 * time.Second
)

func (s hostedState) concluded() bool { return s.result != nil || s.stopped() }

// endMatch returns once the record is no longer this node's: as a rule, because the result is stored.
func endMatch(ctx context.Context, h *hosted, reason logv1.Reason, detail string) error {
	if _, err := h.actor.Load().End(ctx, reason, detail); err != nil && !errors.Is(err, actors.ErrEnded) {
		return err
	}
	if !h.awaitFor(ctx, closeWait, hostedState.concluded) {
		return errClosing
	}
	if !h.await(ctx, hostedState.stopped) {
		return errStoreDown
	}
	return nil
}

// shutDown ends a match whose node is about to exit. A result that still waits for calls by then is
// stored without them, since the match would otherwise end as lost.
func shutDown(h *hosted) {
	ctx, cancel := context.WithTimeout(h.owned, flushWait)
	defer cancel()
	actor := h.actor.Load()
	ending, err := actor.End(ctx, logv1.Reason_REASON_SHUT_DOWN, "its node shut down, and no other could take the match")
	if err != nil {
		return
	}
	status, _ := actor.Status(ctx)
	if !h.awaitFor(h.owned, shutDownWait, hostedState.concluded) {
		detail := "its node shut down, and the calls of the game's last step were cut short"
		h.conclude(status.Tick, &logv1.Ending{Reason: ending.GetReason(), Detail: detail, Data: ending.GetData()})
	}
	h.awaitFor(h.owned, flushWait, hostedState.stopped)
}

func (h *hosted) awaitFor(ctx context.Context, wait time.Duration, condition func(hostedState) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return h.await(ctx, condition)
}
