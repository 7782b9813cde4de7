package lobby

import (
	"context"
	"math"
	"slices"
	"strconv"

	"connectrpc.com/connect"

	"github.com/rally/rally/cluster"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const retryAfterHeader = "Retry-After"

// allowance is one of the Rates.
type allowance struct {
	what string
	rate func(Rates) int
}

var (
	calls      = allowance{"calls", func(r Rates) int { return r.Calls }}
	searches   = allowance{"searches", func(r Rates) int { return r.Searches }}
	rooms      = allowance{"rooms and parties", func(r Rates) int { return r.Rooms }}
	wrongCodes = allowance{"wrong codes", func(r Rates) int { return r.WrongCodes }}
)

// quotas has the player's first, so that one player cannot use up the address's.
func (l *Lobby) quotas(ctx context.Context, who player, a allowance) []cluster.Quota {
	return []cluster.Quota{
		{Name: a.what + " of player " + who.id, PerMinute: a.rate(l.Settings.Limits.Player)},
		{Name: a.what + " of address " + callerOf(ctx).address, PerMinute: a.rate(l.Settings.Limits.Address)},
	}
}

func (l *Lobby) spend(ctx context.Context, who player, a allowance) error {
	return l.spendQuotas(ctx, a.what, l.quotas(ctx, who, a)...)
}

func (l *Lobby) spendQuotas(ctx context.Context, what string, quotas ...cluster.Quota) error {
	for _, quota := range quotas {
		if wait := l.Cluster.Spend(ctx, quota); wait > 0 {
			seconds := int(math.Ceil(wait.Seconds()))
			refusal := failure(connect.CodeResourceExhausted, "too many %s; try again in %d s", what, seconds)
			refusal.Meta().Set(retryAfterHeader, strconv.Itoa(seconds))
			return refusal
		}
	}
	return nil
}

// guess counts a code as wrong until it is seen not to be, so that guesses made at once are counted too.
func (l *Lobby) guess(ctx context.Context, who player, try func() error) error {
	if err := l.spend(ctx, who, wrongCodes); err != nil {
		return err
	}
	err := try()
	if connect.CodeOf(err) != connect.CodeNotFound {
		for _, quota := range l.quotas(ctx, who, wrongCodes) {
			l.Cluster.Refund(ctx, quota)
		}
	}
	return err
}

// checkMatches keeps one player from filling the cluster. A parked match is on no node, and does not count.
func (l *Lobby) checkMatches(ctx context.Context, who player) error {
	if err := l.Cluster.Sync(ctx); err != nil {
		return err
	}
	count := 0
	for _, match := range l.Cluster.Matches() {
		if match.GetRoom().GetCreator() == who.id || seatOf(match.GetSummary().GetSeats(), who) != nil {
			count++
		}
	}
	if count < l.Settings.Limits.Matches {
		return nil
	}
	return failure(connect.CodeResourceExhausted, "you are in, or have made, %d matches that are still running; leave one first", l.Settings.Limits.Matches)
}

func seatOf(seats []*storev1.Seat, who player) *storev1.Seat {
	if at := slices.IndexFunc(seats, func(seat *storev1.Seat) bool { return seat.GetPlayerId() == who.id }); at >= 0 {
		return seats[at]
	}
	return nil
}
