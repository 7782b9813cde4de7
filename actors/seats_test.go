package actors

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func TestTwoPlayersJoinAtOnceAndTheGameWaitsForThem(t *testing.T) {
	def := scripted(nil)
	def.WaitForPlayers = time.Minute
	withRig(t, func(r *rig) {
		m := r.start("script", "ann", "bob")
		pass(time.Second)
		want(r.t, "begun while empty", m.status().Begun, false)
		ann, bob := m.join(0), m.join(1)
		pass(moment)
		want(r.t, "ann's round", ann.got().round, 1)
		want(r.t, "bob's id", bob.got().welcome.GetPlayerId(), "bob")
		wantList(r.t, "the diary", m.endAndRead(), "ann joined", "bob joined")
	}, def)
}

func TestSeatsExpireAndEmptyMatchesEnd(t *testing.T) {
	withRig(t, func(r *rig) {
		unvisited, deserted := r.start("script", "ann"), r.start("script", "ann")
		ann := deserted.join(0)
		pass(time.Second)
		ann.sink.Closed()
		pass(29 * time.Second)
		want(r.t, "ended within the seat hold", deserted.ended() != nil, false)
		pass(2 * time.Second)
		want(r.t, "reason", deserted.ended().GetReason(), logv1.Reason_REASON_ABANDONED)
		want(r.t, "the game saw the leave", strings.Contains(string(deserted.ended().GetData()), `"ann dropped","ann left"`), true)
		want(r.t, "ended within the claim time", unvisited.ended() != nil, false)
		pass(30 * time.Second)
		want(r.t, "reason", unvisited.ended().GetReason(), logv1.Reason_REASON_NOBODY_CAME)
	}, scripted(nil))
}

func TestAddSeatsTakesAllOrNoneAndIsSafeToRetry(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		add := func(key, digest string, players ...string) (string, error) {
			var party []*logv1.Grant
			for _, player := range players {
				party = append(party, &logv1.Grant{PlayerId: player})
			}
			grants, err := m.AddSeats(r.t.Context(), key, []byte(digest), party)
			text := ""
			for _, grant := range grants {
				text += fmt.Sprintf("%s@%d/%d ", grant.PlayerId, grant.Seat, grant.Grant)
			}
			return text, err
		}
		first, _ := add("k", "a", "bob", "cy")
		want(r.t, "seats", first, "bob@1/2 cy@2/3 ")
		m = m.failOver()
		again, _ := add("k", "a", "bob", "cy")
		want(r.t, "seats on a retry", again, first)
		for expected, call := range map[error][]string{
			ErrKeyReused: {"k", "b", "di"}, ErrFull: {"l", "a", "di", "ed"}, ErrSeated: {"m", "a", "ann"},
		} {
			if _, err := add(call[0], call[1], call[2:]...); !errors.Is(err, expected) {
				r.t.Errorf("%v gave %v, want %v", call, err, expected)
			}
		}
		want(r.t, "seats taken", len(m.status().Seats), 3)
	}, scripted(nil))
}

func TestARemovedSeatsTokenIsVoidEvenWhenTheSeatIsTakenAgain(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann", "bob")
		ann := m.join(0)
		pass(moment)
		want(r.t, "error", m.RemoveSeat(r.t.Context(), "ann"), nil)
		grants, err := m.AddSeats(r.t.Context(), "", nil, []*logv1.Grant{{PlayerId: "cy"}})
		if err != nil || grants[0].Seat != 0 {
			r.t.Fatalf("AddSeats gave %v, %v", grants, err)
		}
		cy, back := m.hello(token.Claims{Grant: uint64(grants[0].Grant)}), m.join(0)
		pass(moment)
		want(r.t, "the kick", ann.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_SEAT_GONE)
		want(r.t, "the old token", back.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_SEAT_GONE)
		want(r.t, "cy sees the match", cy.got().snapshot > 0, true)
	}, scripted(nil))
}

func TestAPlayerWhomTheGameRemovesHearsWhyFirst(t *testing.T) {
	withRig(t, func(r *rig) {
		ann := r.start("script", "ann").join(0)
		pass(moment)
		ann.command("cheat")
		pass(moment)
		wantList(r.t, "events", ann.got().events(), "cheat", "banned")
		want(r.t, "the kick", ann.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_SEAT_GONE)
	}, scripted(func(_ *script, t game.Tick) {
		for _, command := range t.Commands() {
			_ = t.Emit(game.Seats(command.Seat), []byte("banned"))
			t.Remove(command.Seat)
		}
	}))
}

func TestARestartedAppReplacesItsOldSession(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		old := m.join(0)
		pass(moment)
		old.command("one")
		pass(moment)
		restarted := m.join(0)
		pass(moment)
		want(r.t, "the old link", old.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_REPLACED)
		want(r.t, "resync", restarted.got().welcome.GetResync(), true)
		restarted.commands = restarted.got().welcome.GetNextCommand() - 1
		late := m.resume(old)
		pass(moment)
		restarted.command("two")
		pass(moment)
		want(r.t, "the old session's resume", late.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_REPLACED)
		wantList(r.t, "the diary", m.endAndRead(), "ann joined", "one", "two")
	}, scripted(nil))
}

func TestAClientThatStopsReadingHoldsNobodyUpAndIsToldOfTheGap(t *testing.T) {
	const bursts = sim.MaxOutboxMessages/1000 + 1
	withRig(t, func(r *rig) {
		m := r.start("script", "ann", "bob")
		ann, bob := m.join(0), m.join(1)
		pass(moment)
		bob.mu.Lock()
		bob.mute = true
		bob.mu.Unlock()
		for range bursts {
			ann.command("burst")
			pass(time.Second)
		}
		want(r.t, "ann's events", len(ann.got().events()), bursts*1001)
		bob = m.resume(bob)
		pass(time.Second)
		want(r.t, "bob's resync", bob.got().welcome.GetResync(), true)
		want(r.t, "bob's position", bob.got().position, bursts*1001)
	}, scripted(func(_ *script, t game.Tick) {
		for range 1000 * len(t.Commands()) {
			_ = t.Emit(game.Everyone(), []byte("x"))
		}
	}))
}

func TestInputsRunOnceAndAreHeldThenNeutral(t *testing.T) {
	def := scripted(func(s *script, t game.Tick) {
		if n := t.Number(); n >= 100 && n <= 110 {
			p := t.Players()[0]
			s.Seen = append(s.Seen, fmt.Sprintf("%s%s%d", p.Input, []string{"-", "!", "~"}[p.Source], n-p.Saw))
		}
	})
	def.ValidateInput = func(input []byte) error {
		if string(input) == "bad" {
			return errors.New("bad")
		}
		return nil
	}
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		ann := m.join(0)
		pass(96 * time.Second / 60)
		// The packet [101, 100] is lost. The client claims to lag by more than the limit at 102.
		ann.send(&wirev1.Envelope{Inputs: &wirev1.Inputs{Round: 1, Tick: 100, Data: [][]byte{[]byte("a")}}})
		ann.send(&wirev1.Envelope{Inputs: &wirev1.Inputs{
			Round: 1, Tick: 103, Data: [][]byte{[]byte("bad"), []byte("c"), []byte("b"), []byte("a")}, ViewLags: []byte{0, 200, 3, 0},
		}})
		pass(time.Second)
		wantList(r.t, "inputs", m.endAndRead()[1:], slices.Concat([]string{"a!0", "b!3", "c!12"}, slices.Repeat([]string{"c~12"}, 6), []string{"-0", "-0"})...)
		want(r.t, "invalid inputs", r.host.metrics.Drops.Values()["input_invalid"], 1)
	}, def)
}

func TestADelayedSpectatorSeesOnlyThePublicPast(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		ann, watcher := m.join(0), m.hello(token.Claims{Spectator: true, Grant: 9, SpectatorDelay: 2 * time.Second})
		pass(moment)
		ann.command("goal")
		watcher.command("heckle")
		pass(time.Second)
		want(r.t, "anything shown early", watcher.got().snapshot+watcher.got().position, 0)
		pass(2 * time.Second)
		wantList(r.t, "events", watcher.got().events(), "goal")
		if behind := m.status().Tick - watcher.got().snapshot; behind < 120 || behind > 124 {
			r.t.Errorf("the spectator is %d ticks behind", behind)
		}
		wantList(r.t, "the diary", m.endAndRead(), "ann joined", "goal")
		pass(time.Second)
		want(r.t, "the end shown early", watcher.got().end != nil, false)
		pass(2 * time.Second)
		want(r.t, "the end", watcher.got().end.GetReason(), "ended_by_api")
	}, scripted(func(_ *script, t game.Tick) {
		if len(t.Commands()) > 0 {
			_ = t.Emit(game.Seats(0), []byte("secret"))
		}
	}))
}

func TestAWrongLockstepHashEarnsACheckpointAndARightOneDoesNot(t *testing.T) {
	def := scripted(nil)
	def.Lockstep, def.TickRate = true, 20
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		ann := m.join(0)
		checkpoints := func() (n int) {
			for _, message := range ann.got().messages {
				if message.Kind == wirev1.MessageKind_MESSAGE_KIND_CHECKPOINT {
					n++
				}
			}
			return n
		}
		for flip, expected := range []int{1, 2} {
			pass(2 * time.Second)
			m.mu.Lock()
			checkpoint, _ := sim.DecodeCheckpoint(m.checkpoint)
			m.mu.Unlock()
			report, _ := (&wirev1.HashReport{Tick: checkpoint.Tick, Hash: checkpoint.Hash + uint32(flip)}).MarshalVT()
			ann.message(&wirev1.Message{Kind: wirev1.MessageKind_MESSAGE_KIND_HASH_REPORT, Payload: report})
			pass(2 * moment)
			want(r.t, "checkpoints", checkpoints(), expected)
		}
		want(r.t, "snapshots", ann.got().snapshot, 0)
		wantList(r.t, "the diary", m.endAndRead(), "ann joined")
	}, def)
}

func TestASeatExpiresWhenItsLinkDiesAndAStaleSessionResumesInOneTick(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		old := m.join(0)
		pass(moment)
		restarted := m.join(0)
		pass(moment)
		m = m.failOver()
		pass(moment + time.Millisecond)
		m.resume(restarted).sink.Closed()
		stale := m.resume(old)
		pass(r.host.settings.SeatHold + 4*time.Second)
		want(r.t, "the stale session", stale.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_REPLACED)
		want(r.t, "reason", m.ended().GetReason(), logv1.Reason_REASON_ABANDONED)
	}, scripted(nil))
}
