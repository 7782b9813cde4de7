package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/internal/base/wait"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

const (
	// audiencePiece is small, and each awaits its reply, so that no confirm waits long behind one.
	audiencePiece = 64 << 10
	// audienceTime is as long as the next owner waits.
	audienceTime = 2 * time.Second
	// audienceRetry is the pause while the next owner has yet to start the match.
	audienceRetry = 5 * time.Millisecond
)

// sendAudience follows a handover with the match's spectators. If that fails, they get a resync.
func sendAudience(ctx context.Context, to *caller, node uint64, id string, audience *logv1.Audience) error {
	ctx, cancel := context.WithTimeout(ctx, audienceTime)
	defer cancel()
	encoded, err := audience.MarshalVT()
	if err != nil {
		return err
	}
	for offset := 0; offset < len(encoded); {
		end := min(offset+audiencePiece, len(encoded))
		piece := &peerv1.AudiencePiece{Offset: uint64(offset), Data: encoded[offset:end], Last: end == len(encoded)}
		_, err := to.call(ctx, node, &peerv1.Call{MatchId: id, Kind: &peerv1.Call_AudiencePiece{AudiencePiece: piece}})
		switch {
		case err == nil:
			offset = end
		case ctx.Err() == nil && (errors.Is(err, errNotOwner) || errors.Is(err, errUnreachable)):
			wait.Sleep(ctx, audienceRetry)
		default:
			return err
		}
	}
	return nil
}

// audienceInbox puts the pieces together.
type audienceInbox struct {
	mu      sync.Mutex
	encoded []byte
}

// take returns the audience once it is whole. A piece may come twice.
func (in *audienceInbox) take(piece *peerv1.AudiencePiece) (*logv1.Audience, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	offset, had := piece.GetOffset(), in.encoded
	in.encoded = nil
	if offset > uint64(len(had)) || int(offset)+len(piece.GetData()) > actors.MaxAudience {
		return nil, fmt.Errorf("the spectators' feed is out of order, or over the limit of %d bytes", actors.MaxAudience)
	}
	encoded := had[:offset]
	encoded = append(encoded, piece.GetData()...)
	if !piece.GetLast() {
		in.encoded = encoded
		return nil, nil //nolint:nilnil // There is more to come.
	}
	audience := new(logv1.Audience)
	return audience, audience.UnmarshalVT(encoded)
}

func (h *hosted) takeAudience(piece *peerv1.AudiencePiece) error {
	audience, err := h.audience.take(piece)
	if audience != nil && err == nil {
		h.actor.Load().Inherit(audience)
	}
	return err
}

// awaitSpectators returns once those of the matches that have ended here have seen all of them.
func (t *matchTable) awaitSpectators(ctx context.Context) {
	const poll = 100 * time.Millisecond
	for ctx.Err() == nil && slices.ContainsFunc(t.allParting(), func(h *hosted) bool {
		actor := h.actor.Load()
		return actor != nil && actor.SpectatorsBehind(ctx)
	}) {
		wait.Sleep(ctx, poll)
	}
}
