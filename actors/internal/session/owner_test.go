package session

import (
	"encoding/json"
	"maps"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/sim"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

var theSeat = owner.Holder{Seat: 0, Grant: 1}

// match carries messages between a real owner and the world's channel, as the actors do.
type match struct {
	*owner.Owner
	world *world
	log   *ownertest.Log
	// lag is the ticks that a commit takes.
	lag uint64
	// commandDelay is the ticks that a command waits, as in lockstep. So some from an old link are
	// still waiting after a resume.
	commandDelay uint64
	// claimant is the link whose claim the channel is handling.
	claimant *wire

	// events and view are what the game does in each tick, and state what it has seen.
	events map[uint64][][]byte
	view   func(tick uint64, v game.View)
	state  *diary
}

func (m *match) open(from owner.Origin) {
	config := ownertest.Config(game.Definition{Name: "script", MaxSeats: 4, SnapshotRate: 60, New: func(game.Setup) (game.State, error) {
		m.state = &diary{match: m, Changes: map[game.ChangeKind]int{}}
		return m.state, nil
	}})
	m.log = &ownertest.Log{Inherited: from}
	config.Log, config.Channels = m.log, m
	opened, err := owner.Open(config, from)
	m.world.must(err)
	m.Owner = opened
	m.run()
}

func (m *match) run() { m.Run(m.world.now) }

// tick is the last that ran.
func (m *match) tick() uint64 { return m.log.Last().Index }

// emit has the next tick send an event.
func (m *match) emit(payload []byte) { m.events[m.tick()+1] = append(m.events[m.tick()+1], payload) }

// step keeps the owner's time by its own deadlines, since the world's steps are rounded.
func (m *match) step() {
	m.log.Held = m.lag > 0
	if deadline := m.Deadline(); deadline != owner.Never {
		_, err := m.Tick(deadline)
		m.world.must(err)
	}
	m.log.Commit(m.tick() - min(m.lag, m.tick()))
	m.Release()
}

// loseChannel is a crash of the channel, which takes its links with it.
func (m *match) loseChannel() {
	w := m.world
	for _, l := range w.wires {
		l.server.Lost()
	}
	m.Detach(owner.Detach{Holder: theSeat}, w.now)
	w.channel = NewChannel[*wire](channelPort{m}, &w.metrics.Drops)
}

// failOver goes on from a standby that has the log up to a tick. Later events never happen.
func (m *match) failOver(tick uint64) {
	m.loseChannel()
	from := m.log.Origin(tick)
	tick = max(tick, m.log.Entries[0].Index)
	maps.DeleteFunc(m.events, func(at uint64, _ [][]byte) bool { return at > tick })
	m.open(from)
}

func (m *match) Retire(owner.Holder)         {}
func (m *match) TellAll(notice owner.Notice) { m.Tell(theSeat, notice) }

func (m *match) Tell(_ owner.Holder, notice owner.Notice) { m.world.post(func() { m.pass(notice) }) }

// pass gives a notice to the channel, and to the link that the channel names.
func (m *match) pass(notice owner.Notice) {
	w := m.world
	l, seated := w.channel.Holder()
	switch n := notice.(type) {
	case *owner.Attached:
		l, seated = w.channel.Attached(n.Welcome)
	case *owner.Delivery:
		w.channel.Commit(n.Position)
	case *owner.Dismissed:
		w.channel.Dismiss(n.Session, n.Reason)
		return
	case *owner.Redirected:
		l, seated = w.channel.Release()
	}
	if seated {
		w.post(func() { l.take(notice) })
	}
}

func (l *wire) take(notice owner.Notice) {
	now := l.world.now
	switch n := notice.(type) {
	case *owner.Attached:
		if l.server.Admit(n.Welcome, n.Round, n.Standby, nil, now) {
			l.push(n.Welcome.NextMessage, n.Outbox)
		}
	case *owner.Delivery:
		l.push(n.First, n.Messages)
		l.server.Commit(n.Position, now)
		if n.RideWith != 0 {
			return
		}
	case *owner.RoundBegan:
		l.server.BeginRound(n.Round)
	case *owner.Redirected:
		l.server.Redirect(n.To, now)
	}
	l.server.Flush(now)
}

func (l *wire) push(first uint64, messages []*sim.Message) {
	for i, m := range messages {
		l.server.Push(reliable.Message{Number: first + uint64(i), Kind: m.Kind, Tick: m.Tick, Payload: m.Payload})
	}
}

// Update takes two hops, as a notice does, so that it does not overtake the delivery that rides with it.
func (l *wire) Update(u owner.Update) {
	w := l.world
	if w.match.view == nil {
		// Empty snapshots would hide what a link does without any, as in lockstep.
		u.View = nil
	}
	w.post(func() {
		w.tell(l, func() { l.server.Tick(Tick{Number: u.Tick, Due: w.now, View: u.View}, w.now) })
	})
}

type channelPort struct{ match *match }

func (p channelPort) Attach(c Claim) {
	p.match.Claim(&owner.Claim{
		Holder: theSeat, Connection: p.match.claimant, Session: c.Session, Generation: c.Generation, Resume: c.Resume, Position: c.Position,
	})
}

func (p channelPort) Detach(session uint64, leave bool) {
	p.match.Detach(owner.Detach{Holder: theSeat, Session: session, Leave: leave}, p.match.world.now)
}

func (p channelPort) Command(session uint64, m reliable.Message) {
	tick := p.match.tick() + p.match.commandDelay
	p.match.Command(&owner.Command{Holder: theSeat, Session: session, Number: m.Number, Kind: m.Kind, Tick: tick, Payload: m.Payload})
}

func (p channelPort) Close(l *wire, reason wirev1.CloseReason) {
	l.world.tell(l, func() { l.server.Close(reason, l.world.now) })
}

// diary is a game that keeps what it is told, and emits and shows what its match says.
type diary struct {
	match    *match
	Tick     uint64
	Commands [][]byte
	Changes  map[game.ChangeKind]int
}

func (d *diary) Step(t game.Tick) {
	for _, change := range t.Changes() {
		d.Changes[change.Kind]++
	}
	for _, command := range t.Commands() {
		d.Commands = append(d.Commands, command.Payload)
	}
	for _, event := range d.match.events[t.Number()] {
		d.match.world.must(t.Emit(game.Everyone(), event))
	}
	d.Tick = t.Number()
}

func (d *diary) View(v game.View) {
	if d.match.view != nil {
		d.match.view(d.Tick, v)
	}
}

func (d *diary) Save() ([]byte, error)         { return json.Marshal(d) }
func (d *diary) Load(save []byte, _ int) error { return json.Unmarshal(save, d) }
