package machine_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/client/internal/machine"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/transport/standby"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const ms = time.Millisecond

// world is one match on the real actors, with clients on simulated links, in virtual time.
type world struct {
	t       *testing.T
	began   time.Time
	seed    uint64
	nodes   []*node
	owner   *node
	epoch   uint64
	match   *actors.Match
	journal *journal
	apps    []*app

	// mu orders the actors among themselves. The test touches what they share only while they rest.
	mu      sync.Mutex
	log     actors.Spec
	changes []game.Change
	// fresh counts the ticks on which seat 0's own input was there, and saw is its last Player.Saw.
	fresh, saw, tick uint64
	// digest sums up those inputs.
	digest uint32
}

type node struct {
	*actors.Host
	endpoint token.Endpoint
	// id is 0 for a node that takes no standby links.
	id      uint64
	standby *standby.Links
	metrics telemetry.Metrics
	// dead swallows all packets.
	dead bool
}

func (n *node) route() *wirev1.Route {
	return &wirev1.Route{Udp: n.endpoint.UDP, Ws: n.endpoint.WS, StandbyId: n.id}
}

// inWorld runs a test against three nodes, of which the first owns a match and the second stands by.
func inWorld(t *testing.T, params string, test func(w *world), changes ...func(*game.Definition)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// protoactor leaves a goroutine asleep after a dead letter.
		defer time.Sleep(time.Minute)
		w := &world{t: t, began: time.Now()}
		definition := game.Definition{Name: "echo", MaxSeats: 4, New: func(setup game.Setup) (game.State, error) {
			state := &echo{w: w}
			return state, json.Unmarshal(setup.Params, state)
		}}
		for _, change := range changes {
			change(&definition)
		}
		for i, name := range []string{"a", "b", "c"} {
			n := &node{endpoint: token.Endpoint{UDP: name, WS: "ws://" + name}, id: uint64(i + 1)}
			n.standby = standby.NewLinks(100, func() {}, &n.metrics)
			host, err := actors.NewHost(actors.Config{Node: name, Games: []game.Definition{definition}, Metrics: &n.metrics, Announce: n.standby.Announce})
			if err != nil {
				t.Fatal(err)
			}
			defer host.Close()
			n.Host, w.nodes = host, append(w.nodes, n)
		}
		w.log.Start = &logv1.Start{MatchId: "m", Game: "echo", MaxSeats: 4, Params: []byte(params)}
		for seat := range uint32(2) {
			w.log.Start.Seats = append(w.log.Start.Seats, &logv1.Grant{Seat: seat, Grant: seat + 1, PlayerId: fmt.Sprint("p", seat)})
		}
		w.takeOver(0)
		defer w.publish()
		test(w)
	})
}

// takeOver starts the match on a node, from its log.
func (w *world) takeOver(index int) {
	synctest.Wait()
	w.publish()
	w.epoch++
	j := &journal{w: w}
	spec := w.log
	spec.Epoch, spec.Journal = w.epoch, j
	match, err := w.nodes[index].Open(context.Background(), spec)
	if err != nil {
		w.t.Fatal(err)
	}
	j.match, w.journal, w.match, w.owner = match, j, match, w.nodes[index]
	match.SetStandby(w.nodes[(index+1)%len(w.nodes)].route())
	match.Run()
	synctest.Wait()
}

// handOver moves the match as a drain does.
func (w *world) handOver(index int) {
	old := w.freeze()
	w.takeOver(index)
	old.Close(w.owner.route())
}

func (w *world) freeze() *actors.Match {
	w.publish()
	if _, _, err := w.match.Freeze(w.t.Context()); err != nil {
		w.t.Fatal(err)
	}
	return w.match
}

// kill stops the owner without a word to anyone.
func (w *world) kill() {
	w.owner.dead = true
	w.publish()
	w.match.Close(nil)
	synctest.Wait()
}

// fence leaves the owner running, with no way to commit.
func (w *world) fence() { w.journal.fenced.Store(true) }

type journal struct {
	w      *world
	match  *actors.Match
	fenced atomic.Bool
}

func (j *journal) Append(tick uint64, entry []byte, _ bool) {
	if j.fenced.Load() {
		return
	}
	j.w.log.Entries = append(j.w.log.Entries, bytes.Clone(entry))
	j.match.Commit(tick)
}

func (j *journal) Checkpoint(index uint64, checkpoint []byte) {
	if !j.fenced.Load() {
		j.w.log = actors.Spec{Checkpoint: checkpoint, Index: index}
	}
}
func (*journal) Stepping(*logv1.Entry)       {}
func (*journal) Report(*logv1.Report)        {}
func (*journal) Stuck()                      {}
func (*journal) Resting(bool)                {}
func (*journal) CanSkip() bool               { return true }
func (*journal) SeatsChanged()               {}
func (*journal) Ended(uint64, *logv1.Ending) {}

func (w *world) now() time.Duration { return time.Since(w.began) }

// publish shows the race detector that the test's writes come before what the actors do next.
// It does not take a sleep for an ordering.
func (w *world) publish() {
	w.mu.Lock()
	defer w.mu.Unlock()
}

func (w *world) step() {
	w.publish()
	time.Sleep(ms)
	synctest.Wait()
	if w.now()%standby.SweepEvery == 0 {
		for _, n := range w.nodes {
			n.standby.Sweep(time.Now(), func(string) bool { return true })
		}
	}
	for _, a := range w.apps {
		a.carry()
		if a.stalled || w.now() < a.Deadline() {
			continue
		}
		a.Advance(w.now())
		if a.Deadline() <= w.now() {
			w.t.Fatalf("at %v the machine would spin on deadline %v", w.now(), a.Deadline())
		}
	}
	synctest.Wait()
}

func (w *world) run(d time.Duration) {
	for end := w.now() + d; w.now() < end; {
		w.step()
	}
}

// until runs until something holds, and returns how long that took.
func (w *world) until(what string, limit time.Duration, holds func() bool) time.Duration {
	w.t.Helper()
	start := w.now()
	for !holds() {
		if w.now()-start > limit {
			w.t.Fatalf("%s: not within %v; the first client was told %q", what, limit, w.apps[0].told)
		}
		w.step()
	}
	return w.now() - start
}

// start begins to connect a client to a seat, over a link with 10 ms of delay unless changed.
func (w *world) start(seat game.Seat, changes ...func(*app)) *app {
	a := &app{w: w, settings: link.DefaultSettings(), profile: netsim.Profile{Delay: 10 * ms}}
	a.entitlement = token.Entitlement{MatchID: "m", Seat: int(seat), Grant: uint64(seat + 1), Spectator: seat == game.Spectator}
	for _, n := range w.nodes {
		a.endpoints = append(a.endpoints, n.endpoint)
	}
	for _, change := range changes {
		change(a)
	}
	w.seed++
	a.Machine = machine.New(a.settings, a.endpoints, (*network)(a), (*listener)(a), w.seed)
	w.apps = append(w.apps, a)
	a.Start(w.now())
	return a
}

// join is start, until the client has a snapshot. A player then sends inputs.
func (w *world) join(seat game.Seat, changes ...func(*app)) *app {
	w.t.Helper()
	a := w.start(seat, changes...)
	w.until("a first snapshot", 20*time.Second, func() bool { return a.tick > 0 })
	_ = a.SetInput([]byte{1}, 0)
	return a
}

func over(profile netsim.Profile) func(*app) { return func(a *app) { a.profile = profile } }

// echo sends each command to everyone, and shows the number of commands and a crowd of entities.
type echo struct {
	w                     *world
	Crowd, Commands, Tick int
	// Large is the size of one more entity, which never changes.
	Large  int
	Sleepy bool
}

func (e *echo) Step(tick game.Tick) {
	e.Tick = int(tick.Number())
	e.w.mu.Lock()
	defer e.w.mu.Unlock()
	e.w.tick, e.w.changes = tick.Number(), append(e.w.changes, tick.Changes()...)
	if players := tick.Players(); len(players) > 0 && players[0].Source == game.Fresh {
		e.w.fresh, e.w.saw = e.w.fresh+1, players[0].Saw
		e.w.digest = crc32.Update(e.w.digest, crc32.IEEETable, players[0].Input)
	}
	for _, command := range tick.Commands() {
		e.Commands++
		_ = tick.Emit(game.Everyone(), command.Payload)
		switch string(command.Payload) {
		case "end":
			tick.End([]byte(`{"won":true}`))
		case "long result":
			tick.End(fmt.Appendf(nil, `{"":"%060000d"}`, 0))
		case "ask":
			_ = tick.Reply(command.ID, []byte("answer"))
		case "wake", "sleep":
			e.Sleepy = string(command.Payload) == "sleep"
		case "round":
			tick.NextRound()
		case "panic":
			panic("as asked")
		}
	}
	if e.Sleepy {
		tick.SleepUntil(game.Forever)
	}
}

func (e *echo) View(view game.View) {
	view.Add(game.Entity{ID: 0, Data: fmt.Append(nil, e.Commands)})
	if e.Large > 0 {
		view.Add(game.Entity{ID: 1 << 20, Data: make([]byte, e.Large)})
	}
	for i := range uint32(e.Crowd) {
		view.Add(game.Entity{ID: i + 1, Data: fmt.Appendf(nil, "%040d", e.Tick)})
	}
}

func (e *echo) Save() ([]byte, error)         { return json.Marshal(e) }
func (e *echo) Load(save []byte, _ int) error { return json.Unmarshal(save, e) }
