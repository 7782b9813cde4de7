package cluster

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"runtime/pprof"
	"time"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// creator starts new matches on this node.
type creator struct {
	games       []game.Definition
	membership  *membership
	replication *replication
	matches     *matchTable
	runner      *runner
}

// create returns once the match can be joined.
func (c *creator) create(ctx context.Context, id string, request *peerv1.Create) (replica.Record, error) {
	var h *hosted
	var err error
	// An earlier attempt with the same id goes first.
	decided := c.matches.changes.until(ctx, id, func() bool {
		c.replication.do(func(n *replica.Node) { h, err = c.admit(ctx, n, id, request) })
		return !errors.Is(err, errStillCreating)
	})
	if !decided || err != nil {
		return replica.Record{}, err
	}
	return awaitRecord(ctx, h)
}

// awaitRecord returns once a match that is new or waking can be joined.
func awaitRecord(ctx context.Context, h *hosted) (replica.Record, error) {
	var state hostedState
	if !h.await(ctx, func(s hostedState) bool {
		state = s
		return s.phase != opening || s.stopped()
	}) {
		// The match stays, since its transaction may yet land. A retry will find it.
		return replica.Record{}, errStoreDown
	}
	if state.created.Match == nil {
		return replica.Record{}, cmp.Or(state.refusal, ErrConflict)
	}
	return state.created, nil
}

// admit takes a place for a match, and starts to open it. Only the node itself counts its places,
// so no burst, through however many nodes, can pass its limit.
func (c *creator) admit(ctx context.Context, n *replica.Node, id string, request *peerv1.Create) (*hosted, error) {
	self, earlier := c.membership.self(), c.matches.get(id)
	hostedGame := replica.Hosted(self, request.GetGame())
	switch {
	case earlier != nil && earlier.get().wanted.Mode == replica.Creating:
		return nil, errStillCreating
	case earlier != nil:
		return nil, ErrConflict
	case !c.membership.storeUp.Load():
		return nil, errStoreDown
	case hostedGame == nil || !hasRoom(self, n.Taken().Matches):
		return nil, ErrNoRoom
	}
	record, start := c.draft(ctx, id, request, hostedGame)
	h := c.matches.add(c.runner.tasks.ctx, record)
	h.owner = n.Create(record, request.GetRider(), h)
	c.runner.start(h, func() *actors.Match {
		ctx := pprof.WithLabels(labelled(ctx, record, self.GetName()), pprof.Labels(labelSetup, setupOfMatch(record)))
		actor, err := c.runner.host.Open(ctx, actors.Spec{Start: start, Epoch: 1, Journal: &journal{match: h, nodes: c.runner.addresses}})
		c.replication.do(func(*replica.Node) {
			if err != nil {
				h.abandon(err)
			} else {
				h.owner.Opened()
			}
		})
		return actor
	})
	return h, nil
}

func hasRoom(member *storev1.Member, matches int) bool {
	limit := int(member.GetMaxMatches())
	return !member.GetDraining() && !member.GetOverloaded() && (limit == 0 || matches < limit)
}

func (c *creator) draft(ctx context.Context, id string, request *peerv1.Create, game *storev1.HostedGame) (*storev1.Match, *logv1.Start) {
	record := &storev1.Match{
		Format: store.Format, Id: id, Game: game.GetName(), GameVersion: game.GetVersion(),
		Epoch: 1, Owner: c.membership.id, OwnerName: c.membership.self().GetName(), OwnerAddress: c.membership.self().GetPeerAddress(),
		Region:   request.GetRegion(),
		MaxSeats: cmp.Or(request.GetMaxSeats(), game.GetMaxSeats()), Params: request.GetParams(),
		Queue: request.GetQueue(), Skill: request.GetSkill(), Attributes: request.GetAttributes(), Room: request.GetRoom(), Needs: needsOf(request),
		CreatedUnixMs: time.Now().UnixMilli(), Traceparent: telemetry.Traceparent(ctx), Summary: new(storev1.Summary),
	}
	for _, definition := range c.games {
		if definition.Name == game.GetName() {
			record.Summary.Running = definition.WaitForPlayers == 0
			record.Lifetime = sim.LifetimeOf(request.GetLifetime(), &definition, 0, 0).Message()
		}
	}
	if replica.ParkFor(record) > 0 {
		record.Needs, record.Parking = append(record.Needs, storev1.Feature_FEATURE_PARKING), new(storev1.Parking)
	}
	start := &logv1.Start{
		MatchId: id, Game: record.GetGame(), Seed: rand.Uint64(), MaxSeats: record.GetMaxSeats(),
		Params: record.GetParams(), Traceparent: record.GetTraceparent(), Lifetime: request.GetLifetime(),
	}
	for i, seat := range request.GetSeats() {
		grant := &logv1.Grant{Seat: uint32(i), Grant: sim.FirstGrant(uint32(i)), PlayerId: seat.GetPlayerId(), Team: uint32(seat.GetTeam()), Data: seat.GetData()}
		start.Seats, record.Summary.Seats = append(start.Seats, grant), append(record.Summary.Seats, seatOf(grant))
	}
	return record, start
}
