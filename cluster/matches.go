package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/store"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// ownerRetry is the pause before a call looks for a match's owner again.
	ownerRetry = 25 * time.Millisecond
	// statusWait outlasts a failover. After it, the record has to do.
	statusWait = 1500 * time.Millisecond
	// unreachableWait is enough to learn from etcd that a match has moved or ended after all.
	unreachableWait = 250 * time.Millisecond
)

// matchCalls takes the API's calls to a match's owner, wherever that is.
type matchCalls struct {
	records     *recordReader
	waker       *waker
	directory   *store.Directory
	membership  *membership
	replication *replication
	caller      *caller
	callTimeout time.Duration
}

// Status describes a match.
type Status struct {
	Match *storev1.Match
	// Links has the connected players, by seat.
	Links map[uint32]Link
	// Unreachable means that no node that could run the match answers.
	Unreachable bool
	// Result is nil while the match is live.
	Result *storev1.Result
}

// Link is the quality of a player's link.
type Link struct {
	Transport             string
	RTTMs, JitterMs, Loss float32
	// Level is from 0 for Good to 3 for Bad.
	Level uint32
}

func linksOf(reply *peerv1.Reply) map[uint32]Link {
	links := make(map[uint32]Link, len(reply.GetLinks()))
	for _, link := range reply.GetLinks() {
		links[link.GetSeat()] = Link{link.GetTransport(), link.GetRttMs(), link.GetJitterMs(), link.GetLoss(), link.GetLevel()}
	}
	return links
}

// Status describes a match, and does not wake it. If the owner cannot be reached, the summary is the last
// that it stored.
func (c *matchCalls) Status(ctx context.Context, id string) (Status, error) {
	timeout := statusWait
	if known := c.directory.Match(id).Match; known != nil && c.replication.unreachable(known) {
		timeout = unreachableWait
	}
	liveCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, _, err := c.callOwner(liveCtx, &peerv1.Call{MatchId: id, Kind: &peerv1.Call_Inspect{Inspect: &peerv1.Inspect{}}})
	if errors.Is(err, ErrUnavailable) {
		reply = new(peerv1.Reply)
		if known := c.directory.Match(id).Match; known != nil {
			return c.Listed(known), nil
		}
		var found store.Found
		found, err = c.records.lookUp(ctx, id)
		reply.Match, reply.Result = found.Record(), found.Result
	}
	if result := reply.GetResult(); result != nil {
		return Status{Match: result.GetMatch(), Result: result}, nil
	}
	return Status{Match: reply.GetMatch(), Links: linksOf(reply)}, err
}

// Listed describes a live or parked match from its record, without asking its owner.
func (c *matchCalls) Listed(match *storev1.Match) Status {
	return Status{Match: match, Unreachable: match.GetOwner() != 0 && c.replication.unreachable(match)}
}

// EndMatch ends a match if it is live, and returns its stored result.
func (c *matchCalls) EndMatch(ctx context.Context, id string) (*storev1.Result, error) {
	if !c.membership.storeUp.Load() {
		return nil, errStoreDown
	}
	ctx, cancel := context.WithTimeout(ctx, c.callTimeout)
	defer cancel()
	for {
		reply, _, err := c.callOwner(ctx, &peerv1.Call{MatchId: id, Kind: &peerv1.Call_End{End: &peerv1.End{}}})
		if lasting(err) {
			err = c.endParked(ctx, id, err)
		}
		if err != nil || reply.GetResult() != nil {
			return reply.GetResult(), err
		}
		// The owner has let go of the match. If it was to another node, that one is asked next.
		if found, err := c.records.lookUp(ctx, id); err != nil || found.Result != nil {
			return found.Result, err
		}
	}
}

// endParked ends a match that cannot be woken for its last step, unless it is no longer parked.
func (c *matchCalls) endParked(ctx context.Context, id string, why error) error {
	found, err := c.records.lookUp(ctx, id)
	if found.Parked.Match != nil {
		err = c.records.endParked(ctx, found.Parked, newResult(storev1.EndReason_END_REASON_ENDED_BY_API, "it got no last step: "+why.Error()))
	}
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}

// AddSeats seats all of a party or none. With the same key and party, it gives the same seats again.
func (c *matchCalls) AddSeats(ctx context.Context, matchID, key string, party []*storev1.Seat) ([]*storev1.Seat, error) {
	if key == "" {
		// The call is repeated if the owner changes under it.
		key = rand.Text()
	}
	request := &peerv1.AddSeats{Key: key, Seats: party}
	call := &peerv1.Call{MatchId: matchID, Kind: &peerv1.Call_AddSeats{AddSeats: request}}
	if hasData(party) {
		call.Kind = &peerv1.Call_AddSeatsWithData{AddSeatsWithData: request}
	}
	reply, _, err := c.callOwner(ctx, call)
	switch {
	case reply.GetResult() != nil:
		return nil, ErrEnded
	case errors.Is(err, errUnknownCall):
		return nil, fmt.Errorf("%w: the match's owner runs a release without seat data", ErrNeedsUpgrade)
	}
	return reply.GetSeats(), err
}

// RemoveSeat takes a player's seat away, which voids its token.
func (c *matchCalls) RemoveSeat(ctx context.Context, matchID, playerID string) error {
	reply, repeated, err := c.callOwner(ctx, &peerv1.Call{MatchId: matchID, Kind: &peerv1.Call_RemoveSeat{RemoveSeat: &peerv1.RemoveSeat{PlayerId: playerID}}})
	switch {
	case reply.GetResult() != nil:
		return ErrEnded
	case repeated && errors.Is(err, ErrNoSeat):
		// The attempt that got no answer has worked.
		return nil
	}
	return err
}

// callOwner follows a match until some owner answers, and wakes it unless the call only inspects. For a match that has ended, the reply holds
// only its result.
func (c *matchCalls) callOwner(ctx context.Context, call *peerv1.Call) (reply *peerv1.Reply, repeated bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.callTimeout)
	defer cancel()
	id := call.GetMatchId()
	for ; ; repeated = true {
		record := c.directory.Match(id)
		if record.Match == nil || repeated && c.membership.storeUp.Load() {
			found, err := c.records.lookUp(ctx, id)
			if found.Parked.Match != nil {
				if call.GetInspect() != nil {
					return &peerv1.Reply{Match: found.Parked.Match}, repeated, nil
				}
				found, err = c.waker.wake(ctx, found.Parked, forCall)
			}
			if record = found.Live; err != nil || found.Result != nil {
				return &peerv1.Reply{Result: found.Result}, repeated, err
			}
		}
		reply, err = c.caller.call(ctx, record.GetOwner(), call)
		if !errors.Is(err, ErrUnavailable) || errors.Is(err, errUnknownCall) || errors.Is(err, errClosing) || !wait.Sleep(ctx, ownerRetry) {
			return reply, repeated, err
		}
	}
}
