package replica

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// simMatch is a game whose state sums up its whole past, so that two histories never agree by chance.
// It checks the promises as it goes.
type simMatch struct {
	node  *simNode
	owner *Owner
	id    string
	// states holds the state after each tick from base on.
	base      uint64
	states    []uint64
	committed uint64

	State
	ended bool
	// ran counts the ticks on this node.
	ran int
	// reported is the last report that the owner was given.
	reported uint64
}

func (n *simNode) version() uint32 { return n.member.Games[0].Version }

func (n *simNode) create() *simMatch { return n.createFor(0) }

func (n *simNode) createFor(players int) *simMatch {
	w := n.world
	m := &simMatch{node: n, id: fmt.Sprint("match-", len(w.ids)+1), states: []uint64{0}}
	w.ids, n.matches = append(w.ids, m.id), append(n.matches, m)
	m.owner = n.Create(w.mayPark(&storev1.Match{
		Id: m.id, Game: "game", GameVersion: n.version(), Epoch: 1, Owner: n.member.Id, OwnerAddress: n.member.PeerAddress,
		Summary: &storev1.Summary{Seats: slices.Repeat([]*storev1.Seat{{}}, players)},
	}), nil, m)
	m.owner.Ledger().Checkpoint(0, m.save())
	m.owner.Opened()
	return m
}

func (m *simMatch) tick() uint64  { return m.base + uint64(len(m.states)) - 1 }
func (m *simMatch) state() uint64 { return m.states[len(m.states)-1] }
func (m *simMatch) save() []byte  { return m.node.world.saves.save(m.state()) }

func (m *simMatch) apply(entry []byte) {
	m.states = append(m.states, m.state()*1099511628211+binary.BigEndian.Uint64(entry))
}

// poison is how a match kills each node that runs it.
type poison int

const (
	// inCommand leaves no report, and comes again with the player who resumes.
	inCommand poison = iota + 1
	// inTick leaves no report, and needs no player.
	inTick
	// inStep and inLoad are fatal errors, which the monitor reports.
	inStep
	inLoad
)

// resumeTick is when, on each node, a match's players are back and send their commands again.
const resumeTick = 3

// dies stands for the game's code, and the journal's part in probation.
func (m *simMatch) dies() bool {
	m.ran++
	if m.Probation == FirstCommands && m.ran == resumeTick || m.Probation == FirstTicks && m.ran <= int(ProbationTime/TickEvery) {
		m.owner.Ledger().Stepping()
	}
	switch poison := m.node.world.poisoned[m.id]; {
	case poison == inCommand && m.ran >= resumeTick, poison == inTick:
		m.kill(false)
	case poison == inStep:
		m.kill(true)
	}
	return m.node.dead
}

func (m *simMatch) kill(reported bool) {
	n, w := m.node, m.node.world
	w.guilty[m.id] = true
	if record := w.records[m.id]; reported && record.Match != nil && w.now >= n.etcdBackAt() {
		w.transact(Write{ID: m.id, Revision: record.Revision, Result: &storev1.Result{
			Match: record.Match, Reason: storev1.EndReason_END_REASON_GAME_ERROR, Detail: "reported",
		}})
	}
	n.crash(true)
}

func (m *simMatch) step() {
	if m.Mode != Running || m.ended || m.node.world.now < m.node.world.asleepUntil || m.dies() {
		return
	}
	w := m.node.world
	entry := append(binary.BigEndian.AppendUint64(nil, w.rand.Uint64()), byte(m.node.version()))
	m.apply(entry)
	m.owner.Ledger().Append(m.tick(), entry, w.rand.IntN(2) == 0)
	if m.tick()%20 == 0 {
		m.owner.Ledger().Checkpoint(m.tick(), m.save())
	}
	m.report()
	if w.rarely(40) {
		m.owner.Summarize(&storev1.Summary{Tick: m.tick()}, w.rarely(2))
	}
}

func (m *simMatch) end() {
	m.ended = true
	m.report()
	reports := fmt.Sprint(max(m.reported, m.Record.GetReportsStored()))
	m.owner.End(&storev1.Summary{Tick: m.tick()}, &storev1.Result{Reason: storev1.EndReason_END_REASON_FINISHED, Detail: reports, Data: m.save()})
}

func (m *simMatch) Commit(tick uint64) {
	w := m.node.world
	if m.Mode == Stopped {
		w.failf("%s committed after it was stopped", m.id)
	}
	for t := max(m.committed+1, m.base); t <= tick && !m.givenUp(); t++ {
		history, state := w.history[m.id], m.states[t-m.base]
		switch known := uint64(len(history)); {
		case t <= known && history[t-1] != state && history[t-1] != 0:
			w.failf("promise broken: %s has two histories at tick %d", m.id, t)
		case t > known && w.results[m.id].GetReason() == storev1.EndReason_END_REASON_FINISHED:
			w.failf("promise broken: %s committed tick %d after its result", m.id, t)
		case t > known:
			// Ticks that reached a standby only inside its checkpoint have no state of their own here.
			w.history[m.id] = append(append(history, make([]uint64, t-1-known)...), state)
		}
	}
	m.committed = tick
}

func (w *world) checkResult(result *storev1.Result) {
	id, tick := result.Match.Id, result.Match.GetSummary().GetTick()
	switch result.Reason {
	case storev1.EndReason_END_REASON_GAME_ERROR:
		w.seen["conviction"]++
		if !w.guilty[id] {
			w.failf("no fault justifies the end of %s: %s", id, result.Detail)
		}
		return
	case storev1.EndReason_END_REASON_LOST:
		w.seen["loss"]++
		if w.couldGoOn(result.Match) && !w.missedRollCall(result) {
			w.failf("no fault justifies the end of %s: %s", id, result.Detail)
		}
		return
	}
	w.seen["result"]++
	if w.rewound[id] {
		return
	}
	if history := w.history[id]; uint64(len(history)) != tick || tick > 0 && history[tick-1] != binary.BigEndian.Uint64(result.Data) {
		w.failf("promise broken: the result of %s is of tick %d, and %d have committed", id, tick, len(history))
	}
}

func (n *simNode) Restore(owner *Owner, log Log, takeover Takeover) Match {
	w, record := n.world, owner.Record()
	m := &simMatch{node: n, owner: owner, id: record.Id, base: log.Base, states: []uint64{binary.BigEndian.Uint64(log.Checkpoint)}}
	w.checkSave(m.id, log.Checkpoint)
	for _, entry := range log.Entries {
		if uint32(entry[8]) != n.version() {
			w.failf("%s replayed another version's log", m.id)
		}
		m.apply(entry)
	}
	// A node may hear late that it was the owner, of an epoch that is over. A record from before a
	// restore may be such a one, and then the standby that it names confirms nothing.
	mayBeOver := w.records[m.id].GetEpoch() != record.Epoch || record.origin() < w.era && record.Standby != 0
	if committed := uint64(len(w.history[m.id])); m.tick() < committed && !mayBeOver && !m.givenUp() {
		w.failf("promise broken: %s was restored at tick %d, and %d had committed", m.id, m.tick(), committed)
	}
	if record.GameVersion != n.version() {
		w.failf("the record of %s has the wrong version", m.id)
	}
	w.seen[map[bool]string{true: "handover", false: "failover"}[takeover.Planned]]++
	w.seen["move by "+takeover.Cause()]++
	w.moves = append(w.moves, move{m.id, takeover.Cause(), w.now})
	n.matches = append(n.matches, m)
	return m
}

func (n *simNode) TryLoad(_ *storev1.Match, _ []byte, done func(bool)) {
	n.world.seen["trial load"]++
	loads := !n.world.rarely(4) && n.member.Release != "broken"
	n.after(n.world.latency(10), func() { done(loads) })
}

func (m *simMatch) Changed(state State) {
	n, former := m.node, m.State
	m.State = state
	if state.Turn == former.Turn {
		return
	}
	switch state.Mode {
	case Running:
		if former.Mode == Restoring && n.world.poisoned[m.id] == inLoad {
			n.after(0, func() { m.kill(true) })
		}
	case Suspended:
		n.world.seen["suspension"]++
	case Frozen:
		if m.owner.parking != nil {
			return
		}
		m.checkRebalancing()
		tick, save := m.tick(), m.save()
		n.after(n.world.latency(10), func() { m.owner.Offer(state.Turn, tick, save, false) })
	case Stopped:
		if former.Mode != Creating {
			m.checkNoneVanished()
		}
		if state.Record.Match != nil && former.Mode != Frozen {
			n.world.seen["fenced owner"]++
		}
		n.matches = slices.DeleteFunc(n.matches, func(other *simMatch) bool { return other == m })
	}
}

// drain makes the node exit once it has no duties.
func (n *simNode) drain() { n.drainGently(0) }

func (n *simNode) drainGently(d time.Duration) {
	n.member = proto.CloneOf(n.member)
	n.member.Draining = true
	n.Drain(d)
	var exit func()
	exit = func() {
		if len(n.matches)+n.Counts().Standbys > 0 || !n.self.Draining {
			n.after(10*ms, exit)
			return
		}
		n.world.setMember(n.member.Id, nil)
		n.crash(true)
	}
	n.after(10*ms, exit)
}

func (w *world) living() []*simNode {
	return slices.DeleteFunc(slices.Clone(w.nodes), func(n *simNode) bool { return n.dead })
}

// running lists a match's instances on living nodes.
func (w *world) running(id string) (instances []*simMatch) {
	for _, n := range w.living() {
		for _, m := range n.matches {
			if m.id == id {
				instances = append(instances, m)
			}
		}
	}
	return instances
}

// survivable reports whether a record names a node that is alive.
func (w *world) survivable(record Record) bool {
	return slices.ContainsFunc(w.living(), func(n *simNode) bool { return n.member.Id == record.GetOwner() || n.member.Id == record.GetStandby() })
}

// couldGoOn reports whether a living node runs the match as its record has it, or could take it over.
func (w *world) couldGoOn(record *storev1.Match) bool {
	return slices.ContainsFunc(w.living(), func(n *simNode) bool {
		id := n.member.Id
		return id == record.GetOwner() && n.owners.get(record.Id) != nil || (id == record.GetOwner() || id == record.GetStandby()) && n.keeps(record.Id)
	})
}
