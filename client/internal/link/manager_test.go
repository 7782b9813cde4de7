package link

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/refusal"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func TestAJoinIsGivenUpAfter30Seconds(t *testing.T) {
	r := start()
	r.runUntilState(Failed)
	if r.now != 30*time.Second || !errors.Is(r.Status().Err, ErrUnreachable) || len(r.open) > 0 {
		t.Errorf("%+v after %v, with %d dials open", r.Status(), r.now, len(r.open))
	}
}

func TestAReconnectLastsAsLongAsTheSeatIsHeld(t *testing.T) {
	r := start()
	w := r.claim()
	w.SeatHoldMs = 7000
	r.welcome(w)
	r.runUntilState(Reconnecting)
	silence := r.now
	r.runUntilState(Failed)
	if silence != 300*ms || r.now-silence != 7*time.Second {
		t.Errorf("reconnecting from %v to %v", silence, r.now)
	}
}

func TestUDPIsTriedAloneForASecondAndAHalf(t *testing.T) {
	r := start()
	r.runUntil(func() bool { return slices.Contains(r.dialled, ws("a")) })
	if r.now < 1500*ms || r.now > 2*time.Second {
		t.Errorf("the first WebSocket was dialled after %v", r.now)
	}
}

func TestOnlyAnAnswerToTheNewestClaimTakesTheSeat(t *testing.T) {
	r := start()
	first := r.claim()
	r.runUntil(func() bool { return len(r.open) > 1 })
	second := r.claim()
	r.welcome(first)
	if second.Generation != first.Generation+1 || r.Current() != nil || len(r.open) != 1 {
		t.Fatalf("generations %d and %d; %+v with %d links", first.Generation, second.Generation, r.Status(), len(r.open))
	}
	r.welcome(second)
	if r.Status().State != Connected {
		t.Errorf("%+v", r.Status())
	}
}

func TestAWelcomeMayAskFor1000TicksASecond(t *testing.T) {
	for rate, want := range map[uint32]State{0: Connecting, 1000: Connected, 1001: Connecting} {
		r := start()
		w := r.claim()
		w.TickRate = rate
		r.welcome(w)
		if r.Status().State != want {
			t.Errorf("at a tick rate of %d: %+v", rate, r.Status())
		}
	}
}

func TestAClaimHolds8EnvelopesThatOvertookItsAnswer(t *testing.T) {
	r := start()
	w := r.claim()
	for range 20 {
		r.say(r.newest(), nil)
	}
	if early := r.welcome(w).Early; len(early) != 8 {
		t.Errorf("%d were held", len(early))
	}
}

func TestARefusalBesideTheOldLinkStandsAfterASecond(t *testing.T) {
	r := start()
	r.welcome(r.claim())
	r.runUntilState(Reconnecting)
	refusedAt := r.now
	r.Lost(r.newest(), refusal.ErrMatchOver, r.now)
	r.runUntilState(Failed)
	if r.now-refusedAt != time.Second || !errors.Is(r.Status().Err, refusal.ErrMatchOver) {
		t.Errorf("%+v after %v", r.Status(), r.now-refusedAt)
	}
}

func TestALoopOfRedirectsEndsWithItsAttempt(t *testing.T) {
	r := start()
	for _, to := range []string{"b", "a"} {
		r.Lost(r.newest(), &transport.RedirectError{To: endpoint(to)}, 0)
	}
	if !slices.Equal(r.dialled, []Target{udp("a"), udp("b")}) {
		t.Errorf("dialled %v", r.dialled)
	}
}

func TestPacketsArePacedTo200ASecondAfterABurstOf24(t *testing.T) {
	r := start()
	r.welcome(r.claim())
	r.sent = nil
	for now := time.Second; now < 2*time.Second; now += ms {
		for range 30 {
			r.Current().SendControl(&wirev1.Control{Status: &wirev1.Status{}})
			r.Transmit(Outgoing{}, now)
		}
		r.watchdog.heard(0, now)
	}
	if len(r.sent) != 224 {
		t.Errorf("%d packets in a second", len(r.sent))
	}
}
