package owner_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const period = time.Second / 60

// match is an owner, all that it acts on, and the time. Unless options say otherwise it runs a
// Script at 60 Hz, with seats for ann and bob, and saves at every 60th tick.
type match struct {
	*owner.Owner
	t      *testing.T
	now    time.Duration
	config owner.Config
	start  *logv1.Start
	// sessions counts the clients, which gives each a session of its own.
	sessions uint64
	rewinds  uint64

	// hook ends each step of the game, and wrap may stand a faulty game in front of it.
	hook func(*ownertest.Script, game.Tick)
	wrap func(*ownertest.Script) game.State
	// game is the state that the owner built last.
	game *ownertest.Script

	// The rest is what the present owner has done.
	log       *ownertest.Log
	channels  channels
	watchdog  ownertest.Watchdog
	recording recording
	calls     []call
	ending    *logv1.Ending
	// endDelay is how long after the end its last spectator sees it.
	endDelay time.Duration
}

type call struct {
	id uint64
	game.Request
}

// An option changes a match before it is opened.
type option func(*match)

func onStep(hook func(*ownertest.Script, game.Tick)) option { return func(m *match) { m.hook = hook } }

// onCommand has the game act whenever it is sent a certain command.
func onCommand(text string, act func(game.Tick)) option {
	return onStep(func(_ *ownertest.Script, t game.Tick) {
		for _, command := range t.Commands() {
			if string(command.Payload) == text {
				act(t)
			}
		}
	})
}

func seatsFor(players ...string) option {
	return func(m *match) { m.start = ownertest.Start(players...) }
}

func inLockstep(m *match) { m.config.Game.Lockstep = true }

// start gives a running match whose first tick is a period away.
func start(t *testing.T, options ...option) *match {
	t.Helper()
	m := &match{t: t, config: ownertest.Config(ownertest.Scripted(nil)), start: ownertest.Start("ann", "bob")}
	m.config.Game.New = m.newGame
	m.config.Game.Services = map[string]game.Service{"shop": func(context.Context, game.Request) ([]byte, error) { return nil, nil }}
	m.config.Channels, m.config.Watchdog = &m.channels, &m.watchdog
	m.config.Call = func(made *logv1.Call, _ game.Service, request game.Request) {
		m.calls = append(m.calls, call{made.Id, request})
	}
	m.config.Ended = func(ending *logv1.Ending, delay time.Duration) { m.ending, m.endDelay = ending, delay }
	m.config.Record = func() owner.Recording { return &m.recording }
	for _, change := range options {
		change(m)
	}
	m.open(owner.Origin{Start: m.start})
	m.run()
	return m
}

func (m *match) newGame(setup game.Setup) (game.State, error) {
	state, err := ownertest.Scripted(m.hook).New(setup)
	m.game, _ = state.(*ownertest.Script)
	if m.wrap != nil {
		state = m.wrap(m.game)
	}
	return state, err
}

func (m *match) open(from owner.Origin) {
	m.t.Helper()
	m.log, m.channels, m.recording, m.calls, m.ending = &ownertest.Log{Inherited: from}, channels{}, nil, nil, nil
	m.config.Log = m.log
	opened, err := owner.Open(m.config, from)
	if err != nil {
		m.t.Fatal(err)
	}
	m.Owner = opened
}

func (m *match) run() { m.Run(m.now + period) }

// takeOver opens a new owner from the log up to a tick, and does not run it.
func (m *match) takeOver(tick uint64) {
	m.t.Helper()
	m.config.Epoch++
	from := m.log.Origin(tick)
	from.Rewinds = m.rewinds
	m.open(from)
}

// failOver goes on with a new owner, which has only what had committed.
func (m *match) failOver() {
	m.t.Helper()
	m.takeOver(m.log.Committed())
	m.run()
}

func (m *match) lastTick() uint64 { return m.Status().Tick }

// wake calls the owner at its deadline, or now if that has passed.
func (m *match) wake() {
	m.t.Helper()
	if m.Deadline() == owner.Never {
		m.t.Fatal("the owner has no deadline")
	}
	m.now = max(m.now, m.Deadline())
	m.channels.acknowledge()
	if _, err := m.Tick(m.now); err != nil {
		m.t.Fatal(err)
	}
}

func (m *match) ticks(n int) {
	m.t.Helper()
	for range n {
		m.wake()
	}
}

func (m *match) tick() { m.t.Helper(); m.ticks(1) }

func (m *match) tickTo(tick uint64) { m.t.Helper(); m.ticks(int(tick - m.lastTick())) }

// pass lets time go by, and meets every deadline in it.
func (m *match) pass(d time.Duration) {
	m.t.Helper()
	stop := m.now + d
	for m.Deadline() <= stop {
		m.wake()
	}
	m.now = stop
}

func (m *match) holdCommits() { m.log.Held = true }

// commit commits up to a tick, and as the actor does, wakes the owner only if it awaits that.
func (m *match) commit(tick uint64) {
	m.log.Commit(tick)
	if awaited := m.Awaited(); awaited != 0 && awaited <= tick {
		m.Release()
	}
}

func (m *match) commitAll() { m.commit(m.log.Last().Index) }

func (m *match) lastEntry() *logv1.Entry {
	m.t.Helper()
	entry := new(logv1.Entry)
	if err := entry.UnmarshalVT(m.log.Last().Entry); err != nil {
		m.t.Fatal(err)
	}
	return entry
}

// wantSeen checks what the game has put in its diary, from the start of the match.
func (m *match) wantSeen(lines ...string) {
	m.t.Helper()
	wantList(m.t, "the game saw", m.game.Seen, lines...)
}

func (m *match) wantDrops(reason string, count uint64) {
	m.t.Helper()
	want(m.t, "drops for "+reason, m.config.Metrics.Drops.Values()[reason], count)
}

// reply is the answer to an API call, which may be yet to come.
type reply struct {
	t     *testing.T
	given bool
	value string
	err   error
}

func (r *reply) give(value string, err error) {
	if r.given {
		r.t.Error("a call was answered twice")
	}
	r.given, r.value, r.err = true, value, err
}

func (r *reply) want(value string, err error) {
	r.t.Helper()
	if !r.given || r.value != value || !errors.Is(r.err, err) {
		r.t.Errorf("the reply (given: %v) is %q, %v; want %q, %v", r.given, r.value, r.err, value, err)
	}
}

// addSeats is answered with a list of player@seat/grant.
func (m *match) addSeats(key string, players ...string) *reply {
	r := &reply{t: m.t}
	m.AddSeats(key, fmt.Append(nil, players), ownertest.Start(players...).Seats, func(grants []*logv1.Grant, err error) {
		text := ""
		for _, grant := range grants {
			text += fmt.Sprintf("%s@%d/%d;", grant.PlayerId, grant.Seat, grant.Grant)
		}
		r.give(text, err)
	})
	return r
}

func (m *match) removeSeat(player string) *reply {
	r := &reply{t: m.t}
	m.RemoveSeat(player, func(err error) { r.give("", err) })
	return r
}

// end is answered with the reason.
func (m *match) end() *reply {
	r := &reply{t: m.t}
	m.End(logv1.Reason_REASON_ENDED_BY_API, "", func(ending *logv1.Ending, err error) { r.give(ending.GetReason().String(), err) })
	return r
}

// recording has a line for each call.
type recording []string

func (r *recording) Checkpoint(tick uint64, _ []byte) {
	*r = append(*r, fmt.Sprint("checkpoint ", tick))
}
func (r *recording) Schema([]byte)               { *r = append(*r, "schema") }
func (r *recording) Entry(tick uint64, _ []byte) { *r = append(*r, fmt.Sprint("entry ", tick)) }
func (r *recording) Close()                      { *r = append(*r, "close") }

func want[T comparable](t *testing.T, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s: got %v, want %v", what, got, expected)
	}
}

func wantList[T comparable](t *testing.T, what string, got []T, expected ...T) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Errorf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", expected))
	}
}
