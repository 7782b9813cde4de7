package link

import (
	"time"

	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/transport"
)

// Settings are the tunables of a Manager.
type Settings struct {
	Reliable reliable.Settings
	Quality  quality.Settings
	// Only, if set, is the one kind of link to use.
	Only transport.Kind
	// Relays are WebSocket URLs to fall back on, while no endpoint has been reached.
	Relays []string
	// PacketRate stays below the server's limit of 240 packets a second.
	PacketRate int

	// Silence is how long a link may be quiet before a resume starts beside it.
	Silence time.Duration
	// WebSocketAfter is how long UDP is tried alone.
	WebSocketAfter time.Duration
	// RetryUDPAfter is how long a client stays on WebSocket before it tries UDP again.
	RetryUDPAfter time.Duration
	// FreshPathAfter is how long a link may be Bad before another is tried.
	FreshPathAfter time.Duration
	// ClaimInterval is how often hello and resume are repeated.
	ClaimInterval time.Duration
	// The pause between attempts grows from MinBackoff to MaxBackoff.
	MinBackoff, MaxBackoff time.Duration
	// MaxAttempts bounds the attempts in a row. Zero means no bound.
	MaxAttempts int
	// GiveUpAfter bounds a join and a reconnect. Zero means as long as the server holds the seat.
	GiveUpAfter time.Duration
}

// DefaultSettings find a match's new owner well within a second.
func DefaultSettings() Settings {
	return Settings{
		Reliable:       reliable.DefaultSettings(),
		Quality:        quality.DefaultSettings(),
		PacketRate:     200,
		Silence:        300 * time.Millisecond,
		WebSocketAfter: 1500 * time.Millisecond,
		RetryUDPAfter:  15 * time.Second,
		FreshPathAfter: 30 * time.Second,
		ClaimInterval:  250 * time.Millisecond,
		MinBackoff:     30 * time.Millisecond,
		MaxBackoff:     500 * time.Millisecond,
	}
}
