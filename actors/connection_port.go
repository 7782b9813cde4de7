package actors

import (
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/session"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/telemetry"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// The methods in this file are a connection's effects: its session.ConnectionPort, and its telemetry.

func (a *connectionActor) Send(envelope []byte) { a.link.Send(envelope) }

// Claim looks the channel up each time, since it may have been replaced while the claim waited.
func (a *connectionActor) Claim(claim session.Claim) {
	a.claim = claim
	if channel := a.match.channels.open(a.holder); channel != nil {
		a.channel = channel
		a.host.tell(channel, &claimed{from: a.self, updates: updatesTo{a.mailbox, a.host.scheduler.Pool}, claim: claim})
		return
	}
	reason := wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED
	if a.holder.Spectator() && !a.match.life.closed() {
		reason = wirev1.CloseReason_CLOSE_REASON_FULL
	}
	a.host.tell(a.self, &owner.Dismissed{Reason: reason})
}

func (a *connectionActor) Offer(batch session.Batch) {
	a.host.tell(a.channel, &offered{from: a.self, batch: batch})
}

// Played goes straight to the match: inputs are filed by tick, so they need no order.
func (a *connectionActor) Played(p *session.Played) { a.match.tell(newPlayed(a.holder, p)) }

func (a *connectionActor) Measured(reading quality.Reading, level quality.Level, changed bool) {
	a.match.tell(&measured{holder: a.holder, quality: LinkQuality{
		Transport: a.link.Kind().String(),
		RTT:       reading.RTT, Jitter: reading.Jitter, Loss: reading.Loss, Level: wirev1.Level(level),
	}})
	if changed {
		a.span("player.level", 0, telemetry.String("level", level.String()),
			telemetry.Int("rtt_ms", reading.RTT.Milliseconds()), telemetry.Int("jitter_ms", reading.Jitter.Milliseconds()),
			telemetry.Int("loss_permille", int(reading.Loss*1000)))
	}
}

func (a *connectionActor) Directions() *wirev1.Directions {
	if a.host.directions == nil {
		return nil
	}
	return a.host.directions()
}

func (a *connectionActor) Ended(leave bool) {
	if a.welcome != nil {
		a.welcome = nil
		a.population().Add(-1)
	}
	if channel := a.channel; channel != nil {
		a.channel = nil
		a.host.tell(channel, &linkEnded{from: a.self, leave: leave})
	}
}

func (a *connectionActor) admitted(welcome *wirev1.Welcome, now time.Duration) {
	a.welcome = welcome
	a.population().Add(1)
	name, count := "player.join", &a.match.metrics.Joins
	if a.claim.Resume {
		name, count = "player.resume", &a.match.metrics.Resumes
	}
	count.Inc()
	attrs := []telemetry.Attr{telemetry.Int("generation", welcome.Generation)}
	if welcome.Resync {
		a.match.metrics.Resyncs.Inc()
		attrs = append(attrs, telemetry.Int("resync_at", welcome.NextMessage))
	}
	a.span(name, now-a.opened, attrs...)
}

func (a *connectionActor) population() *telemetry.Gauge {
	if a.holder.Spectator() {
		return &a.match.metrics.Spectators
	}
	return &a.match.metrics.Players
}

func (a *connectionActor) span(name string, took time.Duration, attrs ...telemetry.Attr) {
	a.match.trace(name, took, append(attrs, telemetry.Player(a.welcome.PlayerId),
		telemetry.Int("seat", a.holder.Seat), telemetry.String("transport", a.link.Kind().String()))...)
}
