package lobby

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/realclientip/realclientip-go"
	"github.com/rs/cors"

	"github.com/rally/rally/internal/auth/origin"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

const (
	// Path begins that of every call. A proxy may leave a prefix of its own ahead of it.
	Path = "/" + rallyv1connect.LobbyServiceName + "/"

	forwardedFor = "X-Forwarded-For"
	// householdBits is the IPv6 prefix that one subscriber is commonly given.
	householdBits = 56
	// writeTimeout leaves a call the time to say that it timed out.
	writeTimeout = 2 * callTimeout
)

type callerKey struct{}

// caller is what the door knows of a call.
type caller struct {
	// address is the player's, or its IPv6 network.
	address  string
	response *http.ResponseController
}

func callerOf(ctx context.Context) caller {
	found, _ := ctx.Value(callerKey{}).(caller)
	return found
}

// door lets in the calls of the pages that may make them, and finds out where each comes from.
type door struct {
	next    http.Handler
	origins []string
	// behind finds the address that the trusted proxies saw. It is nil if there are none.
	behind  realclientip.Strategy
	log     *slog.Logger
	warning sync.Once
}

func newDoor(next http.Handler, config Config) (http.Handler, error) {
	d := &door{next: next, origins: config.Origins, log: config.Log}
	ranges, err := realclientip.AddressesAndRangesToIPNets(config.Settings.Proxies...)
	if err == nil && len(ranges) > 0 {
		d.behind, err = realclientip.NewRightmostTrustedRangeStrategy(forwardedFor, ranges)
	}
	return cors.New(cors.Options{
		AllowOriginVaryRequestFunc: func(r *http.Request, _ string) (bool, []string) { return origin.Admitted(r, d.origins), nil },
		AllowedMethods:             []string{http.MethodPost},
		AllowedHeaders:             []string{"*"},
		ExposedHeaders:             []string{retryAfterHeader},
		MaxAge:                     7200,
	}).Handler(d), err
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !origin.Admitted(r, d.origins) {
		_ = connect.NewErrorWriter().Write(w, r, failure(connect.CodePermissionDenied, "this page's origin is not among the node's --origins"))
		return
	}
	response := http.NewResponseController(w)
	_ = response.SetWriteDeadline(time.Now().Add(writeTimeout))
	w.Header().Set("Cache-Control", "no-store")
	// nginx would otherwise hold a search's messages back.
	w.Header().Set("X-Accel-Buffering", "no")
	inner := r.Clone(context.WithValue(r.Context(), callerKey{}, caller{d.addressOf(r), response}))
	inner.URL.Path = Path + path.Base(r.URL.Path)
	d.next.ServeHTTP(w, inner)
}

// admitsOrigin has the rule that WebSockets have.
func (d *door) addressOf(r *http.Request) string {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	address, chain := peer.Addr(), r.Header.Values(forwardedFor)
	switch {
	case len(chain) == 0:
	case d.behind != nil:
		// The peer is the last of the chain, so that a header from anyone but a proxy counts for nothing.
		whole := http.Header{forwardedFor: append(slices.Clone(chain), address.String())}
		if first, err := netip.ParseAddr(d.behind.ClientIP(whole, "")); err == nil {
			address = first
		}
	case address.IsPrivate():
		d.warning.Do(func() {
			d.log.Warn("the lobby seems to be behind a proxy, so all players share its limits: add it to lobby.proxies", "proxy", address)
		})
	}
	if address = address.Unmap(); address.Is6() {
		return netip.PrefixFrom(address.WithZone(""), householdBits).Masked().String()
	}
	return address.String()
}
