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
)

// Status describes a live or ended match. If the owner cannot be reached, the summary is the last
// that it stored.
func (c *Cluster) Status(ctx context.Context, id string) (Status, error) {
	liveCtx, cancel := context.WithTimeout(ctx, statusWait)
	defer cancel()
	reply, _, err := c.callOwner(liveCtx, &peerv1.Call{MatchId: id, Kind: &peerv1.Call_Inspect{Inspect: &peerv1.Inspect{}}})
	if errors.Is(err, ErrUnavailable) {
		reply = new(peerv1.Reply)
		if reply.Match = c.directory.Match(id).Match; reply.Match != nil {
			return Status{Match: reply.Match}, nil
		}
		var record store.Match
		record, reply.Result, err = c.lookUp(ctx, id)
		reply.Match = record.Match
	}
	if result := reply.GetResult(); result != nil {
		return Status{Match: result.GetMatch(), Result: result}, nil
	}
	return Status{Match: reply.GetMatch(), Links: reply.GetLinks()}, err
}

// EndMatch ends a match if it is live, and returns its stored result.
func (c *Cluster) EndMatch(ctx context.Context, id string) (*storev1.Result, error) {
	if !c.storeUp.Load() {
		return nil, errStoreDown
	}
	ctx, cancel := context.WithTimeout(ctx, c.settings.CallTimeout)
	defer cancel()
	for {
		reply, _, err := c.callOwner(ctx, &peerv1.Call{MatchId: id, Kind: &peerv1.Call_End{End: &peerv1.End{}}})
		if err != nil || reply.GetResult() != nil {
			return reply.GetResult(), err
		}
		// The owner has let go of the match. If it was to another node, that one is asked next.
		if _, result, err := c.lookUp(ctx, id); err != nil || result != nil {
			return result, err
		}
	}
}

// AddSeats seats all of a party or none. With the same key and party, it gives the same seats again.
func (c *Cluster) AddSeats(ctx context.Context, matchID, key string, party []*storev1.Seat) ([]*storev1.Seat, error) {
	if key == "" {
		// The call is repeated if the owner changes under it.
		key = rand.Text()
	}
	reply, _, err := c.callOwner(ctx, &peerv1.Call{MatchId: matchID, Kind: &peerv1.Call_AddSeats{AddSeats: &peerv1.AddSeats{Key: key, Seats: party}}})
	if reply.GetResult() != nil {
		return nil, ErrEnded
	}
	return reply.GetSeats(), err
}

// RemoveSeat takes a player's seat away, which voids its token.
func (c *Cluster) RemoveSeat(ctx context.Context, matchID, playerID string) error {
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

// callOwner follows a match until some owner answers. For a match that has ended, the reply holds
// only its result.
func (c *Cluster) callOwner(ctx context.Context, call *peerv1.Call) (reply *peerv1.Reply, repeated bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.settings.CallTimeout)
	defer cancel()
	id := call.GetMatchId()
	for ; ; repeated = true {
		record := c.directory.Match(id)
		if record.Match == nil || repeated && c.storeUp.Load() {
			var result *storev1.Result
			if record, result, err = c.lookUp(ctx, id); err != nil || result != nil {
				return &peerv1.Reply{Result: result}, repeated, err
			}
		}
		reply, err = c.call(ctx, record.GetOwner(), call)
		if !errors.Is(err, ErrUnavailable) || errors.Is(err, errUnknownCall) || !wait.Sleep(ctx, ownerRetry) {
			return reply, repeated, err
		}
	}
}

// lookUp reads a match's record or result from etcd itself.
func (c *Cluster) lookUp(ctx context.Context, id string) (store.Match, *storev1.Result, error) {
	if !c.storeUp.Load() {
		return store.Match{}, nil, errStoreDown
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	record, result, err := c.store.LookUp(ctx, id)
	if err != nil {
		return store.Match{}, nil, unavailable(err)
	}
	c.locked(func() { c.replica.Observe(id, record) })
	if record.Match == nil && result == nil {
		return record, nil, fmt.Errorf("match %q: %w", id, ErrNotFound)
	}
	return record, result, nil
}
