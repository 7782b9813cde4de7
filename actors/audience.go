package actors

import (
	"context"

	"github.com/rally/rally/actors/internal/owner"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// MaxAudience bounds an encoded Audience.
const MaxAudience = owner.MaxAudience

// Audience is the match's spectators as of its last Freeze, with what they have yet to see, or nil if it had none.
func (m *Match) Audience() *logv1.Audience { return m.audience.Load() }

// Inherit brings the former owner's Audience to a match whose Spec was Watched, and that runs.
func (m *Match) Inherit(audience *logv1.Audience) {
	m.tell(task(func(a *matchActor) { a.owner.Inherit(audience, m.host.clock.Now()) }))
}

// SpectatorsBehind tells that some spectator who is connected has yet to be shown the match's end.
func (m *Match) SpectatorsBehind(ctx context.Context) bool {
	behind, _ := ask(ctx, m, func(a *matchActor, reply func(bool, error)) { reply(a.owner.SpectatorsBehind(), nil) })
	return behind
}
