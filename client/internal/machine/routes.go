package machine

import (
	"slices"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// maxKnown bounds the endpoints remembered. The one learned longest ago goes first.
	maxKnown = 2 * token.MaxEndpoints
	// shunFor is how long a node that sent the client away, or ignored its claim, is dialled only
	// when another node points to it. It could otherwise win every race against the real owner.
	shunFor = time.Second
)

// routes is where the match may be.
type routes struct {
	// known begins with the endpoint learned last, and ends with the token's.
	known []token.Endpoint
	// turn is the place in known of the next endpoint to try as a last resort.
	turn int
	// pointed is where the last redirect led.
	pointed, standby token.Endpoint
	last             Target

	shunned     Target
	shunnedTill time.Duration
}

func endpointOf(route *wirev1.Route) token.Endpoint {
	return token.Endpoint{UDP: route.GetUdp(), WS: route.GetWs()}
}

func (r *routes) learn(endpoint token.Endpoint) {
	if endpoint != (token.Endpoint{}) && !slices.Contains(r.known, endpoint) {
		r.known = append([]token.Endpoint{endpoint}, r.known[:min(len(r.known), maxKnown-1)]...)
	}
}

func (r *routes) shun(target Target, now time.Duration) {
	r.shunned, r.shunnedTill = target, now+shunFor
}

// likely lists where the owner most likely is, best first. Some may be empty.
func (r *routes) likely() []token.Endpoint {
	if r.last == (Target{}) {
		return []token.Endpoint{r.pointed, r.known[0]}
	}
	return []token.Endpoint{r.pointed, r.standby, r.last.Endpoint}
}

// another returns each known endpoint that is not a likely one, in turn. Any node can say where
// the match is, so one at a time is enough.
func (r *routes) another() token.Endpoint {
	for range r.known {
		r.turn = (r.turn + 1) % len(r.known)
		if endpoint := r.known[r.turn]; !slices.Contains(r.likely(), endpoint) {
			return endpoint
		}
	}
	return token.Endpoint{}
}

// targets lists the ways to reach some endpoints. Without fallBack, WebSocket is used only where
// UDP cannot be.
func (m *Machine) targets(endpoints []token.Endpoint, fallBack bool) (targets []Target) {
	for _, endpoint := range endpoints {
		udp := endpoint.UDP != "" && m.settings.Only != transport.WebSocket
		if udp {
			targets = append(targets, Target{endpoint, transport.UDP})
		}
		if endpoint.WS != "" && m.settings.Only != transport.UDP && (fallBack || !udp) {
			targets = append(targets, Target{endpoint, transport.WebSocket})
		}
	}
	return targets
}
