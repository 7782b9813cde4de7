package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rally/rally/cluster/internal/balance"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// watchWait bounds the wait for a new record to reach this node's directory.
	watchWait = 250 * time.Millisecond
	// reportWait bounds the wait for a silent node to die or to answer.
	reportWait = time.Second
)

// placer finds a node for each new match.
type placer struct {
	roster *roster
	store  *store.Store
	faults *faultBook
	instruments

	mu sync.Mutex
	// underWay spreads a burst, by counting the placements that the directory does not show yet.
	underWay map[uint64]balance.Usage
}

// CreateMatch places a match on the least loaded node that can take it, and returns its record
// once it can be joined.
func (p *placer) CreateMatch(ctx context.Context, id string, wanted *MatchRequest) (match *storev1.Match, err error) {
	request := wanted.message()
	ctx, span := p.tracer.Start(ctx, "match.place", telemetry.Match(id), telemetry.String("game", request.GetGame()))
	defer func() {
		span.Set(telemetry.String("owner", match.GetOwnerName()), telemetry.String("standby", match.GetStandbyName()), telemetry.Epoch(match.GetEpoch()))
		span.End(err)
		if errors.Is(err, ErrNoRoom) {
			p.metrics.MatchesRefused.Inc()
		}
	}()
	if p.roster.Ready() != nil || !p.roster.membership.storeUp.Load() {
		return nil, errStoreDown
	}
	ctx, cancel := context.WithTimeout(ctx, p.roster.callTimeout)
	defer cancel()
	nodes := slices.DeleteFunc(p.roster.Members(), func(member *storev1.Member) bool { return !suits(member, request) })
	if len(nodes) == 0 {
		return nil, unknownGame(request)
	}
	needs := needsOf(request)
	if mayPark(request, nodes) {
		needs = append(needs, storev1.Feature_FEATURE_PARKING)
	}
	nodes = slices.DeleteFunc(nodes, func(member *storev1.Member) bool { return !replica.SupportsAll(member, needs) })
	if len(nodes) == 0 {
		return nil, ErrNoMatchOptions
	}
	nodes = slices.DeleteFunc(nodes, func(member *storev1.Member) bool { return p.roster.replication.suspects(member.GetId()) })
	if len(nodes) == 0 {
		return nil, errUnreachable
	}
	return p.place(ctx, id, request, nodes)
}

// place tries nodes in turn. Going on after one that did not answer is safe, since only one
// transaction can create the record.
func (p *placer) place(ctx context.Context, id string, request *peerv1.Create, nodes []*storev1.Member) (*storev1.Match, error) {
	var unanswered error
	for len(nodes) > 0 && ctx.Err() == nil {
		node, release := p.reserve(nodes, request)
		nodes = slices.DeleteFunc(nodes, func(member *storev1.Member) bool { return member == node })
		if fault := p.faultAgainst(node, request); fault != nil {
			release()
			return nil, refusalFor(fault)
		}
		reply, err := p.roster.caller.call(ctx, node.GetId(), &peerv1.Call{MatchId: id, Kind: &peerv1.Call_Create{Create: request}})
		if err == nil {
			// The next placement must count this match. If the watch is slow, it merely miscounts.
			watchCtx, cancel := context.WithTimeout(ctx, watchWait)
			_ = p.roster.directory.Reach(watchCtx, reply.GetRevision())
			cancel()
		}
		release()
		switch {
		case errors.Is(err, ErrNoRoom):
		case errors.Is(err, ErrUnavailable):
			if fault := p.awaitFault(ctx, id, node.GetId(), err); fault != nil && !p.runs(fault.GetSetup()) {
				return nil, refusalFor(fault)
			}
			unanswered = err
		case errors.Is(err, ErrConflict) && unanswered != nil:
			return p.findCreated(ctx, id, request)
		default:
			return reply.GetMatch(), err
		}
	}
	if unanswered == nil && len(nodes) > 0 {
		unanswered = unavailable(ctx.Err())
	}
	return nil, cmp.Or(unanswered, ErrNoRoom)
}

// faultAgainst returns the report of a node that died of the same request, or nil.
func (p *placer) faultAgainst(node *storev1.Member, request *peerv1.Create) *storev1.Fault {
	game := replica.Hosted(node, request.GetGame())
	setup := setupOf(game.GetName(), game.GetVersion(), cmp.Or(request.GetMaxSeats(), game.GetMaxSeats()), request.GetParams())
	if fault := p.faults.against(setup); fault != nil && !p.runs(setup) {
		return fault
	}
	return nil
}

// runs reports whether a live match was made from a setup. Then it was the seed that killed a node,
// and refusing the setup would stop a whole queue.
func (p *placer) runs(setup string) bool {
	return slices.ContainsFunc(p.roster.Matches(), func(match *storev1.Match) bool { return setupOfMatch(match) == setup })
}

// awaitFault finds out whether a node did not answer because the match killed it. A node that is
// dying falls silent before its report is written, so one that is only silent is given a moment.
func (p *placer) awaitFault(ctx context.Context, id string, node uint64, failure error) *storev1.Fault {
	if !errors.Is(failure, errUnreachable) {
		return nil
	}
	dying, cancel := context.WithTimeout(ctx, reportWait)
	defer cancel()
	p.roster.replication.changes.until(dying, id, func() bool { return !p.roster.replication.silent(node) })
	fault, _ := p.store.Fault(ctx, id)
	return fault
}

// findCreated finds out whether a conflict was with this call's own earlier attempt.
func (p *placer) findCreated(ctx context.Context, id string, request *peerv1.Create) (*storev1.Match, error) {
	record, _, err := p.store.LookUp(ctx, id)
	switch {
	case err != nil:
		return nil, unavailable(err)
	case record.Match == nil || !madeFrom(record.Match, request):
		return nil, ErrConflict
	}
	return record.Match, nil
}

func madeFrom(match *storev1.Match, request *peerv1.Create) bool {
	return match.GetGame() == request.GetGame() && slices.Equal(match.GetParams(), request.GetParams()) &&
		slices.EqualFunc(match.GetSummary().GetSeats(), request.GetSeats(), func(a, b *storev1.Seat) bool {
			return a.GetPlayerId() == b.GetPlayerId() && a.GetTeam() == b.GetTeam()
		})
}

// mayPark goes by a request's own lifetime, or else by its game on any of the nodes.
func mayPark(request *peerv1.Create, nodes []*storev1.Member) bool {
	if own := request.GetLifetime(); own != nil && own.ParkForMs != nil {
		return own.GetParkForMs() > 0
	}
	return slices.ContainsFunc(nodes, func(member *storev1.Member) bool { return replica.Hosted(member, request.GetGame()).GetParks() })
}

func suits(member *storev1.Member, request *peerv1.Create) bool {
	game := replica.Hosted(member, request.GetGame())
	return game != nil && (request.GetGameVersion() == 0 || request.GetGameVersion() == game.GetVersion()) &&
		(request.GetRegion() == "" || request.GetRegion() == member.GetRegion())
}

func unknownGame(request *peerv1.Create) error {
	wanted := fmt.Sprintf("%q", request.GetGame())
	if version := request.GetGameVersion(); version != 0 {
		wanted += fmt.Sprintf(" in version %d", version)
	}
	if region := request.GetRegion(); region != "" {
		wanted += fmt.Sprintf(" in region %q", region)
	}
	return fmt.Errorf("%w %s", ErrUnknownGame, wanted)
}

// reserve picks a node: one that seems to have room, then the newest version, then the least
// load. One that seems full comes last but is still asked, since it knows best.
// Ties go round the ring of ids from this node, so that nodes placing at once choose differently.
// This node comes last, so that it is left to answer if the match kills its owner.
func (p *placer) reserve(nodes []*storev1.Member, request *peerv1.Create) (best *storev1.Member, release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var weight int
	usage := make([]balance.Usage, len(nodes))
	p.roster.replication.do(func(n *replica.Node) {
		weight = n.Census().Weight(request.GetGame(), len(request.GetSeats()))
		for i, node := range nodes {
			usage[i] = n.Census().Usage(node.GetId()).Plus(p.underWay[node.GetId()])
		}
	})
	var lowest []int
	for i, node := range nodes {
		full := 1
		if hasRoom(node, usage[i].Matches) {
			full = 0
		}
		cost := []int{full, -int(replica.Hosted(node, request.GetGame()).GetVersion()), usage[i].Load, int((node.GetId() - p.roster.membership.id - 1) >> 33)}
		if best == nil || slices.Compare(cost, lowest) < 0 {
			best, lowest = node, cost
		}
	}
	p.count(best.GetId(), balance.Usage{Matches: 1, Load: weight})
	return best, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.count(best.GetId(), balance.Usage{Matches: -1, Load: -weight})
	}
}

func (p *placer) count(node uint64, more balance.Usage) {
	p.underWay[node] = p.underWay[node].Plus(more)
	if p.underWay[node].Matches == 0 {
		delete(p.underWay, node)
	}
}
