package gateway

import (
	"errors"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/relay"
)

var (
	dropJunk           = telemetry.NewDropReason("junk")
	dropOversized      = telemetry.NewDropReason("oversized")
	dropTruncated      = telemetry.NewDropReason("truncated")
	dropVersion        = telemetry.NewDropReason("wrong_version")
	dropForged         = telemetry.NewDropReason("forged")
	dropReplayed       = telemetry.NewDropReason("replayed")
	dropForeignToken   = telemetry.NewDropReason("foreign_token")
	dropNoConnection   = telemetry.NewDropReason("unknown_connection")
	dropNeedsCookie    = telemetry.NewDropReason("needs_cookie")
	dropHandshakeLimit = telemetry.NewDropReason("handshake_limit")
	dropLinkLimit      = telemetry.NewDropReason("link_limit")
	dropBackedUp       = telemetry.NewDropReason("socket_backed_up")
	dropBadUpgrade     = telemetry.NewDropReason("bad_upgrade")
	dropRelayForged    = telemetry.NewDropReason("relay_forged")
	dropRelayUnknown   = telemetry.NewDropReason("relay_unknown_kind")
)

var dropReasons = []struct {
	err    error
	reason telemetry.DropReason
}{
	{datagram.ErrOversized, dropOversized},
	{datagram.ErrTruncated, dropTruncated},
	{datagram.ErrVersion, dropVersion},
	{datagram.ErrForged, dropForged},
	{datagram.ErrReplayed, dropReplayed},
	{token.ErrForeign, dropForeignToken},
	{relay.ErrForged, dropRelayForged},
	{relay.ErrUnknown, dropRelayUnknown},
}

func (g *Gateway) drop(reason telemetry.DropReason) { g.metrics.Drops.Inc(reason) }

func (g *Gateway) reject(err error) {
	for _, known := range dropReasons {
		if errors.Is(err, known.err) {
			g.drop(known.reason)
			return
		}
	}
	g.drop(dropJunk)
}
