package link

import (
	"cmp"
	"slices"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
)

const (
	// maxKnown bounds the endpoints remembered. The one learned longest ago goes first.
	maxKnown = 2 * token.MaxEndpoints
	// avoidFor is how long a node that sent the client away, or ignored its claim, is dialled only
	// when another node points to it. It could otherwise win every race against the real owner.
	avoidFor = time.Second
)

// routes is where the match may be.
type routes struct {
	// only, if set, is the one kind of link to use.
	only transport.Kind
	// known begins with the endpoint learned last, and ends with the token's. It has no repeats.
	known []token.Endpoint
	// relays lead to the owner through any node. A client that has once got in without them never uses them.
	relays []string
	// turn is the place in known of the endpoint that was last tried as a last resort.
	turn int

	// redirect is where the newest redirect since the last seating led. Either may be empty.
	redirect, standby token.Endpoint
	// last is the target of the newest link to hold the seat.
	last Target

	avoided      Target
	avoidedUntil time.Duration
}

func (r *routes) setRedirect(to token.Endpoint) {
	r.redirect = to
	r.learn(to)
}

func (r *routes) setStandby(standby token.Endpoint) {
	r.standby = standby
	r.learn(standby)
}

// setOwner notes where the seat was granted, which outdates what other nodes have said.
func (r *routes) setOwner(target Target) {
	r.last, r.redirect, r.avoidedUntil = target, token.Endpoint{}, 0
	if !slices.Contains(r.relays, target.Endpoint.WS) {
		r.relays = nil
	}
}

func (r *routes) learn(endpoint token.Endpoint) {
	if endpoint != (token.Endpoint{}) && !slices.Contains(r.known, endpoint) {
		r.known = append([]token.Endpoint{endpoint}, r.known[:min(len(r.known), maxKnown-1)]...)
	}
}

func (r *routes) avoid(target Target, now time.Duration) {
	r.avoided, r.avoidedUntil = target, now+avoidFor
}

// usable reports whether there is anything to dial.
func (r *routes) usable() bool { return len(r.targets(r.known, true)) > 0 }

// candidates lists the targets of one attempt, best first. With widen it adds an unlikely endpoint,
// and with fallBack WebSocket beside UDP.
func (r *routes) candidates(widen, fallBack bool, now time.Duration) []Target {
	endpoints := r.likely()
	if widen {
		endpoints = append(endpoints, r.another())
	}
	fallBack = fallBack || r.last.Kind == transport.WebSocket
	if fallBack {
		for _, url := range r.relays {
			if relay := (token.Endpoint{WS: url}); !slices.Contains(endpoints, relay) {
				endpoints = append(endpoints, relay)
			}
		}
	}
	targets := r.targets(endpoints, fallBack)
	if len(targets) == 0 {
		return r.targets([]token.Endpoint{r.another()}, fallBack)
	}
	if now < r.avoidedUntil && slices.ContainsFunc(targets, func(t Target) bool { return !t.same(r.avoided) }) {
		return slices.DeleteFunc(targets, r.avoided.same)
	}
	return targets
}

// ways lists the targets of one endpoint, on the transports that have been needed so far.
func (r *routes) ways(endpoint token.Endpoint) []Target {
	return r.targets([]token.Endpoint{endpoint}, r.last.Kind == transport.WebSocket)
}

// likely lists where the owner most likely is, best first. Some may be empty.
func (r *routes) likely() []token.Endpoint {
	if r.last == (Target{}) {
		return []token.Endpoint{r.redirect, r.known[0]}
	}
	return []token.Endpoint{r.redirect, r.standby, r.last.Endpoint}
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
func (r *routes) targets(endpoints []token.Endpoint, fallBack bool) (targets []Target) {
	for _, endpoint := range endpoints {
		best := Target{endpoint, cmp.Or(r.only, transport.UDP)}
		if best.Address() != "" {
			targets = append(targets, best)
		}
		if r.only == 0 && endpoint.WS != "" && (fallBack || best.Address() == "") {
			targets = append(targets, Target{endpoint, transport.WebSocket})
		}
	}
	return targets
}
