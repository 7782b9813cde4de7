package session

import (
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/sim/view"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// commandsPerTick is low, so that commands from an old link are often still waiting after a resume.
const commandsPerTick = 2

// match models what a channel relies on: ticks that commit a little later, and a failover that
// keeps only those.
type match struct {
	world *world
	tick  uint64
	// lag is the ticks that a commit takes.
	lag  int
	view func(tick uint64) *view.View

	state, committed record
	commits          []record
	claim            *Claim
	waiting          [][]byte
	confirmed        uint64
	drops, leaves    int
}

type record struct {
	session          uint64
	restarted        bool
	commands, events [][]byte
	// claim is the one that this tick took in.
	claim *Claim
}

func (m *match) emit(payload []byte) { m.state.events = append(m.state.events, payload) }

func (m *match) Attach(claim Claim) { m.claim = &claim }

func (m *match) Detach(session uint64, leave bool) {
	switch {
	case session != 0 && session != m.state.session:
	case leave:
		m.leaves++
	default:
		m.drops++
	}
}

func (m *match) Command(session uint64, message reliable.Message) {
	next := uint64(len(m.state.commands)+len(m.waiting)) + 1
	if session == m.state.session && message.Number > next {
		m.world.t.Fatalf("got command %d before %d", message.Number, next)
	}
	if session == m.state.session && message.Number == next {
		m.waiting = append(m.waiting, message.Payload)
	}
}

func (m *match) Close(l *wire, reason wirev1.CloseReason) {
	m.world.tell(l, func() { l.server.Close(reason, m.world.now) })
}

func (m *match) step() {
	w := m.world
	m.tick++
	taken := min(len(m.waiting), commandsPerTick)
	m.state.commands, m.waiting = append(m.state.commands, m.waiting[:taken]...), m.waiting[taken:]
	m.state.claim, m.claim = m.claim, nil
	if claim := m.state.claim; claim != nil && !claim.Resume && claim.Session != m.state.session {
		m.waiting = nil
		m.state.session, m.state.restarted = claim.Session, m.state.session != 0
	}
	for m.commits = append(m.commits, m.state); len(m.commits) > m.lag; m.commits = m.commits[1:] {
		m.commit(m.commits[0])
	}
	if l, ok := w.channel.Holder(); ok {
		tick := Tick{Number: m.tick, Due: w.now}
		if m.view != nil {
			tick.View = m.view(m.tick)
		}
		w.tell(l, func() { l.server.Tick(tick, w.now) })
	}
}

func (m *match) commit(s record) {
	w, sent := m.world, uint64(len(m.committed.events))
	m.committed = s
	w.channel.Commit(uint64(len(s.commands)))
	if l, ok := w.channel.Holder(); ok {
		w.post(func() {
			s.push(l, sent)
			l.server.Commit(uint64(len(s.commands)), w.now)
		})
	}
	switch claim := s.claim; {
	case claim == nil:
	case claim.Session != s.session:
		w.channel.Dismiss(claim.Session, wirev1.CloseReason_CLOSE_REASON_REPLACED)
	default:
		m.welcome(s, *claim)
	}
}

func (m *match) welcome(s record, claim Claim) {
	w := m.world
	welcome := &wirev1.Welcome{
		Session: claim.Session, Generation: claim.Generation, NextCommand: uint64(len(s.commands)) + 1,
		NextMessage: claim.Position + 1, Tick: m.tick, TickRate: 60, Epoch: 1,
	}
	if !claim.Resume && s.restarted {
		welcome.Resync, welcome.NextMessage = true, uint64(len(s.events))+1
	}
	if l, ok := w.channel.Attached(welcome); ok {
		w.tell(l, func() {
			l.server.Admit(welcome, &wirev1.Round{Round: 1}, nil, w.now)
			s.push(l, welcome.NextMessage-1)
		})
	}
}

func (s record) push(l *wire, after uint64) {
	for i, payload := range s.events[after:] {
		l.server.Push(reliable.Message{Number: after + uint64(i) + 1, Payload: payload})
	}
}

// loseChannel is a crash of the channel, which takes its links with it.
func (m *match) loseChannel() {
	w := m.world
	for _, l := range w.wires {
		l.server.Lost()
	}
	w.channel = NewChannel[*wire](m, &w.metrics.Drops)
}

func (m *match) failOver() {
	m.loseChannel()
	m.state, m.commits, m.claim, m.waiting = m.committed, nil, nil, nil
}
