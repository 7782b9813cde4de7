package link

import (
	"time"

	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/transport"
)

// upgrader says when a link that works is worth replacing: a WebSocket where UDP might work again,
// or a link that has long been Bad.
type upgrader struct {
	settings *Settings
	// target is that of the link that holds the seat.
	target Target
	// level is the server's last verdict. It outlasts links, since each new one is sent its own.
	level quality.Level
	// deadline is when to call next.
	deadline time.Duration
}

// reset starts on a new link.
func (u *upgrader) reset(target Target, now time.Duration) {
	u.target = target
	u.schedule(now)
}

// setLevel reports whether the level has changed.
func (u *upgrader) setLevel(level quality.Level, now time.Duration) bool {
	if level == u.level {
		return false
	}
	u.level = level
	if !u.wantsUDP() {
		u.schedule(now)
	}
	return true
}

// next returns what to try, and why, and sets the deadline for the try after it.
func (u *upgrader) next(now time.Duration) (Target, string) {
	u.schedule(now)
	if u.wantsUDP() {
		return Target{u.target.Endpoint, transport.UDP}, "UDP works again"
	}
	return u.target, "the link has been bad for long"
}

func (u *upgrader) wantsUDP() bool {
	return u.target.Kind == transport.WebSocket && u.settings.Only == 0 && u.target.Endpoint.UDP != ""
}

func (u *upgrader) schedule(now time.Duration) {
	switch {
	case u.wantsUDP():
		u.deadline = now + u.settings.RetryUDPAfter
	case u.level == quality.Bad:
		u.deadline = now + u.settings.FreshPathAfter
	default:
		u.deadline = never
	}
}
