package gateway

import (
	"errors"
	"time"
)

// Settings are the gateway's tunables.
type Settings struct {
	// ReadCadence is the pause between reads of a busy UDP socket, or of busy WebSockets. It adds half of itself to the
	// mean latency, and saves a wake-up for each packet. Zero reads each packet as it comes.
	ReadCadence time.Duration `yaml:"readCadence"`
	// CookieRate is the number of UDP handshakes a second beyond which clients must echo a cookie, and likewise of QUIC handshakes.
	CookieRate int `yaml:"cookieRate"`
	// MaxPending bounds recent UDP handshakes, and WebSockets and QUIC connections that have not yet shown a token.
	MaxPending int `yaml:"maxPending"`
	// MaxLinks bounds UDP connections, WebSockets and QUIC connections, each. Half as many may be standby links.
	MaxLinks int `yaml:"maxLinks"`
}

func DefaultSettings() Settings {
	return Settings{ReadCadence: time.Millisecond, CookieRate: 500, MaxPending: 16384, MaxLinks: 65536}
}

// Validate names the first setting that is out of range.
func (s Settings) Validate() error {
	switch {
	case s.ReadCadence < 0 || s.ReadCadence > 10*time.Millisecond:
		return errors.New("readCadence must be from 0 to 10ms")
	case s.CookieRate < 0:
		return errors.New("cookieRate must not be negative")
	case s.MaxPending < 1:
		return errors.New("maxPending must be at least 1")
	case s.MaxLinks < 1:
		return errors.New("maxLinks must be at least 1")
	}
	return nil
}
