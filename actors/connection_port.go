package actors

import (
	"time"

	"github.com/rally/rally/actors/internal/session"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/telemetry"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// The methods in this file are a connection's effects: its session.ConnectionPort, and its telemetry.

func (a *connectionActor) Send(envelope []byte) { a.client.Send(envelope) }

// Claim looks the channel up each time, since it may have been replaced while the claim waited.
func (a *connectionActor) Claim(claim session.Claim) {
	a.claim = claim
	if channel := a.match.channel(a.holder); channel != nil {
		a.channel = channel
		a.host.tell(channel, &claimed{from: a.self, mailbox: a.mailbox, claim: claim})
		return
	}
	reason := wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED
	if a.holder.seat == game.Spectator && a.host.match(a.match.id) == a.match {
		reason = wirev1.CloseReason_CLOSE_REASON_FULL
	}
	a.host.tell(a.self, &dismissed{reason: reason})
}

func (a *connectionActor) Offer(batch session.Batch) {
	a.host.tell(a.channel, &offered{from: a.self, batch: batch})
}

// Played goes straight to the match: inputs are filed by tick, so they need no order.
func (a *connectionActor) Played(from *session.Played) {
	p := newPlayed(a.holder, from.Session)
	p.position, p.round = from.Position, from.Round
	for _, input := range from.Inputs {
		p.add(input.Tick, input.ViewLag, input.Data)
	}
	a.match.tell(p)
}

func (a *connectionActor) Measured(reading quality.Reading, level quality.Level, changed bool) {
	a.match.tell(&measured{holder: a.holder, link: LinkStatus{
		Transport: a.client.Kind().String(),
		RTT:       reading.RTT, Jitter: reading.Jitter, Loss: reading.Loss, Level: wirev1.Level(level),
	}})
	if changed {
		a.span("player.level", 0, telemetry.String("level", level.String()),
			telemetry.Int("rtt_ms", reading.RTT.Milliseconds()), telemetry.Int("jitter_ms", reading.Jitter.Milliseconds()),
			telemetry.Int("loss_permille", int(reading.Loss*1000)))
	}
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
	name, count := "player.join", &a.host.metrics.Joins
	if a.claim.Resume {
		name, count = "player.resume", &a.host.metrics.Resumes
	}
	count.Inc()
	attrs := []telemetry.Attr{telemetry.Int("generation", welcome.Generation)}
	if welcome.Resync {
		a.host.metrics.Resyncs.Inc()
		attrs = append(attrs, telemetry.Int("resync_at", welcome.NextMessage))
	}
	a.span(name, now-a.opened, attrs...)
}

func (a *connectionActor) population() *telemetry.Gauge {
	if a.holder.seat == game.Spectator {
		return &a.host.metrics.Spectators
	}
	return &a.host.metrics.Players
}

func (a *connectionActor) span(name string, took time.Duration, attrs ...telemetry.Attr) {
	a.host.tracer.Took(a.match.traceparent, name, took, append(attrs,
		telemetry.Match(a.match.id), telemetry.Player(a.welcome.PlayerId), telemetry.Epoch(a.match.epoch),
		telemetry.Int("seat", a.holder.seat), telemetry.String("transport", a.client.Kind().String()))...)
}
