package owner_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

func notingChanges(s *ownertest.Script, t game.Tick) {
	for _, c := range t.Changes() {
		s.Seen = append(s.Seen, fmt.Sprint(c.Data, []string{"", "quit", "timed out", "removed"}[c.Cause]))
	}
}

func TestSeatDataReachesTheGameAndOutlivesAFailover(t *testing.T) {
	var seen []game.SeatData
	m := start(t, waitingForPlayers, func(m *match) { m.start.Seats[0].Data = `{"deck":1}` }, onStep(func(_ *ownertest.Script, t game.Tick) {
		for _, c := range t.Changes() {
			seen = append(seen, c.Data)
		}
		seen = append(seen, t.Players()[2].Data)
	}))
	m.AddSeats("", nil, []*logv1.Grant{{PlayerId: "cy", Data: `{"deck":3}`}}, func([]*logv1.Grant, error) {})
	m.join("ann")
	m.join("cy")
	if _, _, err := m.Freeze(); err != nil {
		t.Fatal(err)
	}
	m.failOver()
	m.join("bob")
	wantList(t, "the data", seen, `{"deck":1}`, `{"deck":3}`, "", `{"deck":3}`)
}

func TestALeaveHasACause(t *testing.T) {
	for cause, leave := range map[string]func(*match, *client){
		"quit":      func(_ *match, ann *client) { ann.leave() },
		"timed out": func(_ *match, ann *client) { ann.drop() },
		"removed":   func(m *match, _ *client) { m.removeSeat("ann") },
	} {
		m := start(t, onStep(notingChanges))
		leave(m, m.join("ann"))
		m.pass(31 * time.Second)
		m.wantLastSeen("ann left", cause)
	}
}

func TestAGameSeesTheLastPlayerLeaveWhomItRemoved(t *testing.T) {
	m := start(t, seatsFor("ann"), onStep(func(s *ownertest.Script, t game.Tick) {
		notingChanges(s, t)
		for _, command := range t.Commands() {
			t.Remove(command.Seat)
		}
	}))
	m.join("ann").command("kick me")
	m.pass(time.Second)
	m.wantLastSeen("ann left", "removed")
	want(t, "the reason", m.ending.GetReason(), logv1.Reason_REASON_ABANDONED)
}

func TestAMatchsLifetimesOverrideItsGamesAndThoseTheNodes(t *testing.T) {
	ofGame := func(m *match) { m.config.Game.SeatHold, m.config.Game.KeepEmpty = 5*time.Second, 10*time.Second }
	ofMatch := func(m *match) {
		m.start.Lifetime = &logv1.Lifetime{SeatHoldMs: new(uint64(2000)), KeepEmptyMs: new(uint64(0))}
	}
	for _, test := range []struct {
		options    []option
		hold, ends uint64
	}{{nil, 30, 30}, {[]option{ofGame}, 5, 15}, {[]option{ofGame, ofMatch}, 2, 2}} {
		m := start(t, append([]option{seatsFor("ann")}, test.options...)...)
		ann := m.join("ann")
		want(t, "the hold that the client is told", uint64(ann.welcome.SeatHoldMs), test.hold*1000)
		ann.drop()
		m.tick()
		m.failOver()
		m.pass(time.Minute)
		want(t, "the second in which it ended", m.lastTick()/60, test.ends)
	}
}

func TestAnEmptyMatchThatIsKeptTakesNewPlayers(t *testing.T) {
	m := start(t, seatsFor("ann"), func(m *match) { m.config.Game.KeepEmpty = game.MaxLifetime })
	m.join("ann").leave()
	m.pass(2 * time.Minute)
	m.addSeats("", "bob")
	m.tick()
	m.join("bob")
	m.wantSeen("ann joined", "ann left", "bob joined")
}

func TestALockedMatchTakesNoPlayersAndLabelsShowOnceCommitted(t *testing.T) {
	m := start(t, onStep(func(_ *ownertest.Script, t game.Tick) {
		for _, command := range t.Commands() {
			t.SetOpen(string(command.Payload) == "open")
			_ = t.SetLabel("last", string(command.Payload))
			_ = t.SetLabel("locked", map[bool]string{true: "yes"}[string(command.Payload) == "lock"])
		}
	}))
	ann := m.join("ann")
	before := m.addSeats("before", "cy")
	ann.command("lock")
	m.tick()
	m.tickTo(61)
	m.failOver()
	want(t, "the labels", fmt.Sprint(m.Status().Locked, m.Status().Labels), "true map[last:lock locked:yes]")
	refused, repeated := m.addSeats("after", "di"), m.addSeats("before", "cy")
	ann.resume()
	m.tick()
	refused.want("", owner.ErrLocked)
	repeated.want(before.value, nil)

	m.holdCommits()
	changes := m.log.SeatChanges
	ann.command("open")
	m.tick()
	want(t, "news before the commit", m.log.SeatChanges, changes)
	m.commitAll()
	want(t, "news after it", m.log.SeatChanges, changes+1)
	want(t, "the labels", fmt.Sprint(m.Status().Locked, m.Status().Labels), "false map[last:open]")
}

func TestAReportIsHandedOverOnCommitUntilItIsKnownToBeStored(t *testing.T) {
	m := start(t, onCommand("win", func(t game.Tick) { _ = t.Report([]byte(`{"won":true}`)); t.NextRound() }))
	ann := m.join("ann")
	m.holdCommits()
	for range 2 {
		ann.command("win")
		m.tick()
	}
	want(t, "reports before the commit", len(m.log.Reports), 0)
	m.ReportsStored(0)
	m.commitAll()
	first := m.log.Reports[0]
	want(t, "the first", fmt.Sprintf("%d %d %d %s", first.Number, first.Tick, first.Round, first.Data), `1 2 1 {"won":true}`)
	m.ReportsStored(1)
	m.tick()
	m.commitAll()
	m.failOver()
	want(t, "reports for the new owner", len(m.log.Reports), 1)
	want(t, "its number and round", fmt.Sprint(m.log.Reports[0].Number, m.log.Reports[0].Round), "2 2")
}

func TestAReplyFollowsItsTicksEventsAndGoesToTheSenderAlone(t *testing.T) {
	var saved game.CommandID
	m := start(t, onStep(func(_ *ownertest.Script, t game.Tick) {
		for _, command := range t.Commands() {
			switch string(command.Payload) {
			case "now":
				_ = t.Reply(command.ID, []byte("yes"))
				_ = t.Reply(command.ID+1, []byte("too soon"))
			case "later":
				saved = command.ID
			case "settle":
				_ = t.Refuse(saved, "no")
			}
		}
	}))
	ann, bob := m.join("ann"), m.join("bob")
	ann.command("now")
	m.tick()
	ann.command("later")
	m.tick()
	m.failOver()
	bob.resume()
	m.tick()
	bob.command("settle")
	m.tick()
	ann.resume()
	m.tick()
	ann.wantHeard("ack 1", "now", "reply 1: yes", "ack 2", "later", "welcome", "settle", "refused 2: no")

	ann.leave()
	m.tick()
	m.addSeats("", "cy")
	m.tick()
	cy := m.join("cy")
	cy.command("one", "two", "settle")
	m.tick()
	cy.wantHeard("ack 3", "one", "two", "settle")
}

func TestAnAnswerNamesItsCallAndAFinalErrorComesAsItIs(t *testing.T) {
	var got []string
	m := start(t, onStep(func(_ *ownertest.Script, t game.Tick) {
		for _, command := range t.Commands() {
			_, _ = t.Call("shop", command.Payload)
		}
		for _, a := range t.Answers() {
			got = append(got, fmt.Sprintf("%s(%s): %s", a.Service, a.Request, a.Failure))
		}
	}))
	m.join("ann").command("hat", "cape")
	m.tick()
	m.Answer(m.calls[0].id, nil, game.Permanent(errors.New("card declined")))
	m.Answer(m.calls[1].id, nil, errors.New("timeout"))
	m.tick()
	wantList(t, "the answers", got, "shop(hat): card declined", "shop(cape): call failed: timeout")
}

func TestARecordingHasTheGamesSchema(t *testing.T) {
	m := start(t, func(m *match) { m.config.Game.Schema = typed.NewSchema() })
	m.tick()
	wantList(t, "the recording", m.recording, "checkpoint 0", "schema", "entry 1")
}
