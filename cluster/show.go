package cluster

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/sim/inspect"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// Show gives the state of a live match, or nil if it has ended or is parked.
func (c *matchCalls) Show(ctx context.Context, id string, hiddenToo bool) (*rallyv1.GetMatchStateResponse, error) {
	// A call to the owner would wake a match that is parked.
	if status, err := c.Status(ctx, id); err != nil || status.Result != nil || status.Match.GetOwner() == 0 {
		return nil, err
	}
	reply, _, err := c.callOwner(ctx, &peerv1.Call{MatchId: id, Kind: &peerv1.Call_Show{Show: &peerv1.Show{HiddenToo: hiddenToo}}})
	if err != nil || reply.GetState() == nil {
		return nil, err
	}
	state := new(rallyv1.GetMatchStateResponse)
	return state, proto.Unmarshal(reply.GetState(), state)
}

func show(ctx context.Context, h *hosted, request *peerv1.Show) ([]byte, error) {
	still, err := h.actor.Load().Capture(ctx)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(still.Describe(request.GetHiddenToo(), inspect.APILimits))
}
