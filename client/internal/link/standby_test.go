package link

import (
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/internal/transport/refusal"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// withStandby seats the client, and runs until it dials the standby "b".
func withStandby() *rig {
	r := start()
	r.welcome(r.claim())
	r.ApplyStatus(&wirev1.Status{Revision: 1, Standby: &wirev1.Route{Udp: "b", Ws: "ws://b", StandbyId: 2}}, r.now)
	r.untilStandbyDial()
	return r
}

func (r *rig) untilStandbyDial() {
	for r.standby.link.id == 0 {
		r.now = r.standby.deadline
		r.standby.advance(true, r.now)
	}
}

func (r *rig) announce(id ID) { r.say(id, &wirev1.Control{Takeover: &wirev1.Takeover{Epoch: 2}}) }

func TestAStandbyThatWillNotKeepALinkIsAskedEverMoreRarely(t *testing.T) {
	for name, fail := range map[string]func(*rig){
		"it refuses": func(r *rig) { r.Lost(r.newest(), refusal.ErrMatchOver, r.now) },
		"it is silent": func(r *rig) {
			r.now = r.standby.deadline
			r.standby.advance(true, r.now)
		},
		"it answers and closes": func(r *rig) {
			r.Opened(r.newest(), r.now)
			r.Receive(r.newest(), nil, r.now)
			r.Lost(r.newest(), nil, r.now)
		},
	} {
		r := withStandby()
		for r.now < 10*time.Minute {
			fail(r)
			r.untilStandbyDial()
		}
		if dials := len(r.dialled) - 1; dials < 12 || dials > 22 || len(r.open) != 2 || r.Status().State != Connected {
			t.Errorf("when %s: %d dials in ten minutes, %d links, %+v", name, dials, len(r.open), r.Status())
		}
	}
}

func TestANoticeEndsASearchAndOverrulesItsClaim(t *testing.T) {
	r := withStandby()
	standby := r.newest()
	r.Opened(standby, r.now)
	r.runUntilState(Reconnecting)
	stale := r.claim()
	r.announce(standby)
	if hello := r.sent[len(r.sent)-1].Control.Hello; hello.Generation != stale.Generation+1 || !slices.Equal(r.open, []ID{standby}) {
		t.Errorf("%v after generation %d, with the links %v", hello, stale.Generation, r.open)
	}
}

func TestAStandbyThatHasALinkIsDialledOnlyIfItSaysNothing(t *testing.T) {
	// With a limit on attempts, none can be spared.
	for maxAttempts, want := range map[int]time.Duration{0: 150 * ms, 1: 0} {
		r := withStandby()
		r.settings.MaxAttempts = maxAttempts
		r.Opened(r.newest(), r.now)
		r.dialled = nil
		r.Lost(r.Current().id, nil, r.now)
		lostAt := r.now
		r.runUntil(func() bool { return slices.Contains(r.dialled, udp("b")) })
		if r.now-lostAt != want || !slices.Contains(r.dialled, udp("a")) {
			t.Errorf("dialled %v after %v", r.dialled, r.now-lostAt)
		}
	}
}

func TestTheSearchGoesOnIfAClaimOnTheStandbyLinkFails(t *testing.T) {
	r := withStandby()
	standby := r.newest()
	r.Opened(standby, r.now)
	r.announce(standby)
	r.Lost(standby, nil, r.now)
	lostAt := r.now
	r.runUntil(func() bool { return len(r.open) > 0 })
	r.welcome(r.claim())
	if r.Status().State != Connected || r.now-lostAt > 30*ms {
		t.Errorf("%+v after %v", r.Status(), r.now-lostAt)
	}
}

func TestNoStandbyLinkIsDialledWithoutAWorkingLink(t *testing.T) {
	r := withStandby()
	r.Lost(r.newest(), nil, r.now)
	r.runUntil(func() bool { return r.standby.link.id != 0 })
	if r.Status().State != Failed || len(r.open) > 0 {
		t.Errorf("%+v, with %d links", r.Status(), len(r.open))
	}
}
