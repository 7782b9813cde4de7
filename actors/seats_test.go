package actors

import (
	"fmt"
	"testing"
	"time"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func TestInputsAndMessagesReachTheOwnerWholeAndARoundTheClient(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		ann := m.join(0)
		pass(96 * time.Second / 60)
		ann.send(&wirev1.Envelope{Inputs: &wirev1.Inputs{Round: 1, Tick: 101, Data: [][]byte{[]byte("b"), []byte("a")}, ViewLags: []byte{3, 0}}})
		ann.message(&wirev1.Message{Kind: wirev1.MessageKind_MESSAGE_KIND_HASH_REPORT, Payload: []byte("not for the game")})
		ann.message(&wirev1.Message{Tick: 101, Payload: []byte("timed")})
		pass(time.Second)
		want(r.t, "the round", ann.got().round, 2)
		wantList(r.t, "the diary", m.endAndRead(), "ann joined", "a at 100, saw 100", "timed", "b at 101, saw 98")
	}, scripted(func(s *script, t game.Tick) {
		for _, p := range t.Players() {
			if p.Source == game.Fresh {
				s.Seen = append(s.Seen, fmt.Sprintf("%s at %d, saw %d", p.Input, t.Number(), p.Saw))
			}
		}
		if t.Number() == 110 {
			t.NextRound()
		}
	}))
}

func TestARemovedPlayersLinkIsClosedAndItsChannelStopsTwoSecondsLater(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann", "bob")
		ann := m.join(0)
		pass(moment)
		want(r.t, "error", m.RemoveSeat(r.t.Context(), "ann"), nil)
		pass(2*time.Second - moment)
		want(r.t, "the kick", ann.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_SEAT_GONE)
		want(r.t, "channels within two seconds", len(m.channels.all()), 1)
		pass(2 * moment)
		want(r.t, "channels after them", len(m.channels.all()), 0)
	}, scripted(nil))
}

func TestALinkSendsWhatWaitedForATickBeforeItCloses(t *testing.T) {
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
