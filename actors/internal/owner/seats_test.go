package owner_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

func waitingForPlayers(m *match) { m.config.Game.WaitForPlayers = 20 * time.Second }

func TestAGameThatWaitsBeginsWhenEverySeatHasItsPlayer(t *testing.T) {
	m := start(t, waitingForPlayers)
	ann := m.join("ann")
	ann.command("early")
	m.pass(time.Second)
	want(t, "steps", m.game.Steps, 0)
	m.join("bob")
	ann.wantHeard("ack 1", "early", "round 1")
	m.wantSeen("ann joined", "bob joined", "early")
}

func TestAGameThatWaitsBeginsWithoutThoseWhoAreTooLate(t *testing.T) {
	for name, lacking := range map[string]option{
		"a seat's player": func(*match) {},
		"its least seats": func(m *match) { seatsFor("ann")(m); m.config.Game.MinSeats = 2 },
	} {
		m := start(t, waitingForPlayers, lacking)
		m.join("ann")
		m.pass(20*time.Second - period/2)
		want(t, "begun in 20 s without "+name, m.Status().Begun, false)
		m.tick()
		want(t, "the first step's tick", m.lastTick(), 1201)
		want(t, "begun after that", m.Status().Begun, true)
	}
}

func TestAGameThatWaitsIsSparedDropsThatWereMadeGood(t *testing.T) {
	m := start(t, waitingForPlayers)
	ann := m.join("ann")
	for range 3 {
		ann.drop()
		m.tick()
		ann.resume()
		m.tick()
	}
	m.join("bob")
	m.wantSeen("ann joined", "bob joined")
}

func TestASeatWaitsAMinuteForItsPlayerToArrive(t *testing.T) {
	m := start(t)
	m.join("ann")
	bob := m.app("bob")
	m.tickTo(3600)
	want(t, "seats after a minute", len(m.Status().Seats), 2)
	m.tick()
	want(t, "seats a tick later", len(m.Status().Seats), 1)
	bob.hello()
	m.tick()
	bob.wantHeard("closed: seat_gone")
	m.wantSeen("ann joined")
}

func TestASeatIsHeldForThirtySecondsWhicheverOwnerCountsThem(t *testing.T) {
	m := start(t, seatsFor("ann"))
	m.join("ann").drop()
	m.tickTo(1000)
	m.failOver()
	m.tickTo(1 + 1800)
	m.wantSeen("ann joined", "ann dropped")
	m.tick()
	m.wantSeen("ann joined", "ann dropped", "ann left")
}

func TestAReturnStopsTheSeatFromExpiring(t *testing.T) {
	m := start(t, seatsFor("ann"))
	ann := m.join("ann")
	ann.drop()
	m.pass(29 * time.Second)
	ann.resume()
	m.pass(2 * time.Minute)
	m.wantSeen("ann joined", "ann dropped", "ann returned")
}

func TestPlayersHaveThreeSecondsToFindANewOwner(t *testing.T) {
	m := start(t)
	ann, _ := m.join("ann"), m.join("bob")
	m.failOver()
	m.ticks(179)
	ann.resume()
	m.tick()
	m.wantSeen("ann joined", "bob joined")
	m.tick()
	m.wantSeen("ann joined", "bob joined", "bob dropped")
}

func TestAMatchThatNobodyJoinsEndsAfterAMinute(t *testing.T) {
	for _, players := range [][]string{nil, {"ann"}} {
		m := start(t, seatsFor(players...))
		m.pass(time.Minute)
		want(t, "ended within a minute", m.ending != nil, false)
		m.pass(2 * period)
		want(t, "the reason", m.ending.GetReason(), logv1.Reason_REASON_NOBODY_CAME)
	}
}

func TestTheGameSeesItsLastPlayerLeaveBeforeTheMatchIsAbandoned(t *testing.T) {
	m := start(t, seatsFor("ann"))
	ann := m.join("ann")
	ann.leave()
	m.ticks(2)
	m.wantSeen("ann joined", "ann left")
	want(t, "the reason", m.ending.GetReason(), logv1.Reason_REASON_ABANDONED)
	want(t, "the deadline", m.Deadline(), owner.Never)
}

func TestAddSeatsTakesAllOrNone(t *testing.T) {
	m := start(t)
	tooMany, seated, fits := m.addSeats("a", "cy", "di", "ed"), m.addSeats("b", "cy", "ann"), m.addSeats("c", "cy", "di")
	m.tick()
	tooMany.want("", owner.ErrFull)
	seated.want("", owner.ErrSeated)
	fits.want("cy@2/3;di@3/4;", nil)
}

func TestARepeatOfAddSeatsGetsTheSameSeatsFromAnyOwner(t *testing.T) {
	m := start(t)
	m.addSeats("k", "cy")
	m.tick()
	m.failOver()
	again, other := m.addSeats("k", "cy"), m.addSeats("k", "di")
	m.tick()
	again.want("cy@2/3;", nil)
	other.want("", owner.ErrKeyReused)
	want(t, "seats", len(m.Status().Seats), 3)
}

func TestTheLast256KeysOfAddSeatsAreRemembered(t *testing.T) {
	m := start(t)
	for i := range 257 {
		m.addSeats(fmt.Sprint(i), "cy")
		m.removeSeat("cy")
	}
	m.tick()
	remembered, forgotten := m.addSeats("1", "di"), m.addSeats("0", "di")
	m.tick()
	remembered.want("", owner.ErrKeyReused)
	forgotten.want("di@2/260;", nil)
}

func TestNoSeatIsAddedInTheTickThatEndsTheMatch(t *testing.T) {
	m := start(t)
	m.end()
	added := m.addSeats("k", "cy")
	m.tick()
	added.want("", owner.ErrEnded)
}

func TestATickTakes1024ChangesAndJoinsAndAlwaysAnEnd(t *testing.T) {
	m := start(t)
	for range 1023 {
		m.removeSeat("nobody")
	}
	last := m.removeSeat("nobody")
	m.addSeats("k", "cy").want("", owner.ErrBusy)
	m.app("ann").hello().wantHeard("closed: unspecified")
	end := m.end()
	m.tick()
	last.want("", owner.ErrNoSeat)
	end.want("REASON_ENDED_BY_API", nil)
}

func TestARemovedSeatsTokenIsVoidEvenWhenItsPlayerTakesTheSeatAgain(t *testing.T) {
	m := start(t)
	old := m.join("ann")
	removed, added := m.removeSeat("ann"), m.addSeats("", "ann")
	m.tick()
	removed.want("", nil)
	added.want("ann@0/3;", nil)
	old.wantHeard("closed: seat_gone")
	wantList(t, "channels retired", m.channels.retired, old.holder)

	fresh := m.join("ann")
	old.hello().command("from the old token")
	m.tick()
	old.wantHeard("closed: seat_gone")
	fresh.wantHeard()
	m.wantSeen("ann joined", "ann left", "ann joined")
}

func TestAPlayerWhomTheGameRemovesHearsWhyFirst(t *testing.T) {
	m := start(t, obedient)
	ann := m.join("ann")
	ann.command("cheat")
	m.tick()
	ann.wantHeard("ack 1", "cheat", "banned", "closed: seat_gone")
}

func TestTheStatusHasTheLinkOfAPlayerWhoIsConnected(t *testing.T) {
	m := start(t)
	ann, link := m.join("ann"), owner.LinkQuality{Transport: "udp", RTT: time.Millisecond}
	m.Measured(ann.holder, link)
	seat := m.Status().Seats[0]
	want(t, "while connected", seat, owner.SeatStatus{Grant: seat.Grant, Connected: true, Link: link})
	ann.drop()
	m.tick()
	want(t, "after a drop", m.Status().Seats[0], owner.SeatStatus{Grant: seat.Grant})
}
