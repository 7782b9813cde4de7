package link

import (
	"testing"
	"time"

	"github.com/rally/rally/internal/netcode/quality"
)

func TestBackoffGrowsFrom30To500ms(t *testing.T) {
	b := start().finder.backoff
	for attempts, longest := range map[int]time.Duration{0: 30 * ms, 1: 42 * ms, 100: 500 * ms} {
		for range 100 {
			if pause := b.after(attempts); pause > longest || pause < longest*59/100 {
				t.Fatalf("a pause of %v after %d attempts", pause, attempts)
			}
		}
	}
}

func TestTheMarginIsAtMost2SecondsAndHalvesEvery5(t *testing.T) {
	var m margin
	m.raise(time.Minute, 0)
	if first, later := m.at(0), m.at(5*time.Second); first != 2*time.Second || later != time.Second {
		t.Errorf("%v, and then %v", first, later)
	}
}

func TestTheWatchdogWantsAnAckWithin500msAndAnRTO(t *testing.T) {
	settings := DefaultSettings()
	w, l := watchdog{silence: settings.Silence, margin: new(margin)}, newLink(&settings, dialing{}, 0)
	w.reset(0)
	w.sent(l, 0)
	w.sent(l, 100*ms)
	if !w.heard(0, 699*ms) || w.alarm(699*ms) != "" || w.alarm(700*ms) == "" || w.heard(0, 700*ms) {
		t.Errorf("the alarm is set for %v", w.deadline())
	}
	if !w.heard(1, 710*ms) || w.deadline() != 1010*ms {
		t.Errorf("after an ack, the alarm is set for %v", w.deadline())
	}
}

func TestWhenALinkThatWorksIsReplaced(t *testing.T) {
	for name, c := range map[string]struct {
		on    Target
		level quality.Level
		after time.Duration
	}{
		"a poor link":     {udp("a"), quality.Poor, never},
		"a bad link":      {udp("a"), quality.Bad, 30 * time.Second},
		"a WebSocket":     {ws("a"), quality.Good, 15 * time.Second},
		"a bad WebSocket": {ws("a"), quality.Bad, 15 * time.Second},
	} {
		u := upgrader{settings: new(DefaultSettings())}
		u.reset(c.on, 0)
		u.setLevel(c.level, 0)
		after := u.deadline
		if target, _ := u.next(0); after != c.after || target != udp("a") {
			t.Errorf("%s: by %v, after %v", name, target, after)
		}
	}
}
