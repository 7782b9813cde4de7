package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// create starts a match on this node, and returns its record and that record's revision.
func (c *Cluster) create(ctx context.Context, id string, request *peerv1.Create) (*storev1.Match, int64, error) {
	h, start, err := c.admit(ctx, id, request)
	if err != nil {
		return nil, 0, err
	}
	actor, err := c.host.Open(ctx, actors.Spec{Start: start, Epoch: 1, Journal: h})
	if err != nil {
		c.locked(h.owner.Abandon)
		return nil, 0, err
	}
	c.locked(func() { h.attach(actor) })
	select {
	case <-h.recorded:
	case <-h.stopped:
	case <-ctx.Done():
		// The match stays, since its transaction may yet land. A retry will find it.
		return nil, 0, errStoreDown
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case isClosed(h.recorded):
		return h.owner.Record(), h.owner.Revision(), nil
	case h.refusal != nil:
		return nil, 0, unavailable(h.refusal)
	default:
		return nil, 0, ErrConflict
	}
}

// admit takes a place for a match. Only the node itself counts its places, so no burst, through
// however many nodes, can pass its limit.
func (c *Cluster) admit(ctx context.Context, id string, request *peerv1.Create) (h *hosted, start *logv1.Start, err error) {
	// An earlier attempt with the same id goes first.
	decided := c.until(ctx, func() bool {
		game := replica.Hosted(c.self, request.GetGame())
		switch earlier := c.matches[id]; {
		case earlier != nil && !isClosed(earlier.recorded):
			return false
		case earlier != nil:
			err = ErrConflict
		case !c.storeUp.Load():
			err = errStoreDown
		case game == nil || !hasRoom(c.self, len(c.matches)):
			err = ErrNoRoom
		default:
			var record *storev1.Match
			record, start = c.draft(ctx, id, request, game)
			h = c.newHosted(record)
			h.owner = c.replica.Create(record, request.GetRider(), h)
		}
		return true
	})
	if !decided {
		return nil, nil, fmt.Errorf("%w: an earlier attempt to create the match is still under way", ErrUnavailable)
	}
	return h, start, err
}

func hasRoom(member *storev1.Member, matches int) bool {
	limit := int(member.GetMaxMatches())
	return !member.GetDraining() && !member.GetOverloaded() && (limit == 0 || matches < limit)
}

func (c *Cluster) draft(ctx context.Context, id string, request *peerv1.Create, game *storev1.HostedGame) (*storev1.Match, *logv1.Start) {
	record := &storev1.Match{
		Format: store.Format, Id: id, Game: game.GetName(), GameVersion: game.GetVersion(),
		Epoch: 1, Owner: c.id, OwnerName: c.self.GetName(), Region: request.GetRegion(),
		MaxSeats: cmp.Or(request.GetMaxSeats(), game.GetMaxSeats()), Params: request.GetParams(),
		Queue: request.GetQueue(), Skill: request.GetSkill(),
		CreatedUnixMs: time.Now().UnixMilli(), Traceparent: telemetry.Traceparent(ctx), Summary: new(storev1.Summary),
	}
	for _, definition := range c.host.Games() {
		if definition.Name == game.GetName() {
			record.Summary.Running = definition.WaitForPlayers == 0
		}
	}
	start := &logv1.Start{
		MatchId: id, Game: record.GetGame(), Seed: rand.Uint64(), MaxSeats: record.GetMaxSeats(),
		Params: record.GetParams(), Traceparent: record.GetTraceparent(),
	}
	for i, seat := range request.GetSeats() {
		grant := &logv1.Grant{Seat: uint32(i), Grant: sim.FirstGrant(uint32(i)), PlayerId: seat.GetPlayerId(), Team: uint32(seat.GetTeam())}
		start.Seats, record.Summary.Seats = append(start.Seats, grant), append(record.Summary.Seats, seatOf(grant))
	}
	return record, start
}
