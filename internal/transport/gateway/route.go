package gateway

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const routeTimeout = 2 * time.Second

// verdict is what to do with a client whose token is genuine: relay it to an owner, or else reply.
type verdict struct {
	owner netip.AddrPort
	reply *wirev1.OpenReply
}

func replyWith(status wirev1.OpenStatus) verdict {
	return verdict{reply: &wirev1.OpenReply{Status: status}}
}

func (v verdict) accepted() bool { return opensLink(v.reply) }

func opensLink(reply *wirev1.OpenReply) bool {
	status := reply.GetStatus()
	return status == wirev1.OpenStatus_OPEN_STATUS_ACCEPTED || status == wirev1.OpenStatus_OPEN_STATUS_STANDING_BY
}

// onward is what may be done with a client whose match is on another node.
type onward uint8

const (
	redirectOrRelay onward = iota
	// relayOnly is for a client that can reach no other address.
	relayOnly
	// noFurther is for one that was relayed here, so that stale routes cannot loop.
	noFurther
)

// decide may block.
func (g *Gateway) decide(matchID string, standbyID uint64, kind transport.Kind, may onward) verdict {
	ctx, cancel := context.WithTimeout(g.ctx, routeTimeout)
	defer cancel()
	route := g.route(ctx, matchID, standbyID)
	theirs, ours := kind.Address(route.Public), kind.Address(g.config.Public)
	switch {
	case route.Place == transport.Here:
		return replyWith(transport.Accepted(standbyID))
	case route.Place == transport.Ended:
		g.countRefusal(wirev1.OpenStatus_OPEN_STATUS_MATCH_OVER)
		over := replyWith(wirev1.OpenStatus_OPEN_STATUS_MATCH_OVER)
		over.reply.EndReason = route.EndReason
		return over
	case route.Place == transport.Stuck:
		g.countRefusal(wirev1.OpenStatus_OPEN_STATUS_CANNOT_WAKE)
		return replyWith(wirev1.OpenStatus_OPEN_STATUS_CANNOT_WAKE)
	case route.Place != transport.Elsewhere || may == noFurther:
	case may == redirectOrRelay && theirs != "" && theirs != ours:
		redirect := replyWith(wirev1.OpenStatus_OPEN_STATUS_REDIRECT)
		redirect.reply.Redirect = route.Public.Message()
		return redirect
	case g.peers != nil && route.RelayAddr != "":
		if owner, ok := g.resolver.Resolve(ctx, route.RelayAddr); ok {
			return verdict{owner: owner}
		}
	}
	return replyWith(wirev1.OpenStatus_OPEN_STATUS_UNAVAILABLE)
}

func (g *Gateway) route(ctx context.Context, matchID string, standbyID uint64) transport.Route {
	if standbyID != 0 {
		return g.router.RouteStandby(matchID, standbyID)
	}
	return g.router.Route(ctx, matchID)
}

func (g *Gateway) countRefusal(status wirev1.OpenStatus) {
	g.metrics.Refusals.Inc(strings.ToLower(strings.TrimPrefix(status.String(), "OPEN_STATUS_")))
}
