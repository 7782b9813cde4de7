package owner

import (
	"time"

	"github.com/rally/rally/actors/internal/owner/feed"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const (
	// audienceWait is how long spectators wait for their place in the feed, after a handover.
	audienceWait = 2 * time.Second
	// longestDelay is what the feed is kept for meanwhile. It is the most that the API grants.
	longestDelay = 2 * time.Minute
	// MaxAudience bounds an encoded Audience: a full feed, and the readers' views and the outboxes.
	MaxAudience = 2 * feed.MaxBytes
)

// heir is a new owner's wait for the former one's spectators. The feeds fill from its first tick on,
// and nobody is let in, so that what arrives joins up with them.
type heir struct {
	// tick is the last of the former owner, and since when this one began to run.
	tick   uint64
	since  time.Duration
	claims map[Holder]*Claim
}

// Audience describes the spectators of a frozen match, for its next owner. It is nil if there are none.
func (o *Owner) Audience(now time.Duration) *logv1.Audience {
	all := &o.spectators
	if len(all.byHolder) == 0 {
		return nil
	}
	audience := &logv1.Audience{Tick: o.sim.Tick(), SchemaHash: all.schemaHash(), Live: all.live.Export(now), Delayed: all.delayed.Export(now)}
	for who, s := range all.byHolder {
		_, messages := s.outbox.After(0)
		audience.Spectators = append(audience.Spectators, &logv1.Spectator{
			Grant: who.Grant, DelayNs: int64(who.Delay), Session: s.session, Discarded: s.discarded, Round: s.round,
			Position: s.outbox.Position, Lost: s.outbox.Lost, Messages: sim.StoreMessages(messages), WantsState: s.wantsState, StateTick: s.stateTick,
		})
	}
	return audience
}

// Inherit takes the former owner's Audience, if this one is still waiting for it.
func (o *Owner) Inherit(audience *logv1.Audience, now time.Duration) {
	if o.spectators.heir != nil && o.mode == running {
		o.spectators.inherit(audience, now)
		o.stir()
	}
}

// SpectatorsBehind tells that some spectator who is connected has yet to be shown the match's end.
func (o *Owner) SpectatorsBehind() bool { return o.spectators.behind() }

func (all *spectators) schemaHash() uint32 {
	if types := all.sim.Schema(); types != nil {
		return types.Hash
	}
	return 0
}

func (all *spectators) awaitAudience() {
	all.heir = &heir{tick: all.sim.Tick(), claims: map[Holder]*Claim{}}
	all.live.Open(0)
	all.delayed.Open(longestDelay)
}

// inherit ends the wait. Without an audience that fits, each spectator starts again, with a resync.
func (all *spectators) inherit(audience *logv1.Audience, now time.Duration) {
	heir := all.heir
	all.heir = nil
	// Clients would read the feed by this version's schema.
	if audience.GetTick() != heir.tick || audience.GetSchemaHash() != all.schemaHash() || !feed.Importable(audience.GetLive()) || !feed.Importable(audience.GetDelayed()) {
		audience = nil
	}
	all.live.Import(audience.GetLive(), heir.since)
	all.delayed.Import(audience.GetDelayed(), heir.since)
	for _, stored := range audience.GetSpectators() {
		s := &spectator{
			holder: Holder{Seat: game.Spectator, Grant: stored.Grant, Delay: time.Duration(stored.DelayNs)}, session: stored.Session, heldUntil: now + all.hold,
			outbox: sim.Outbox{Position: stored.Position, Lost: stored.Lost}, round: stored.Round,
			discarded: stored.Discarded, wantsState: stored.WantsState, stateTick: stored.StateTick,
		}
		for _, message := range sim.LoadMessages(stored.Messages) {
			s.outbox.Add(message)
		}
		all.add(s)
	}
	for who, claim := range heir.claims {
		all.claim(claim)
		if !all.has(who) {
			all.channels.Retire(who)
		}
	}
}
