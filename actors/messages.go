package actors

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/actors/internal/sched"
	"github.com/rally/rally/actors/internal/session"
)

// The actors pass on the messages of package owner as they are, but for those here. These add what
// a mailbox needs to know, and come from pools where there is one for each packet or tick.

// alarmRang tells a connection or a match that its deadline may have come.
type alarmRang struct{}

// To a connection.

// linkLost is the transport's word that the link is gone.
type linkLost struct{}

// update is freed by the connection.
type update owner.Update

var updatePool = sync.Pool{New: func() any { return new(update) }}

func (u *update) free() {
	u.View = nil
	updatePool.Put(u)
}

// updatesTo is the owner.Connection for a connection's mailbox.
type updatesTo struct {
	mailbox *sched.Mailbox
	pool    *sched.Pool
}

// largeView is the entities above which a snapshot costs more than handing it to another worker.
const largeView = 512

func (to updatesTo) Update(u owner.Update) {
	pooled, _ := updatePool.Get().(*update)
	*pooled = update(u)
	if u.View != nil && u.View.Len() > largeView {
		to.mailbox.PostVia(to.pool, pooled)
	} else {
		to.mailbox.PostUserMessage(pooled)
	}
}

// From a connection to its channel.
type (
	claimed struct {
		from    *actor.PID
		updates owner.Connection
		claim   session.Claim
	}
	// offered comes back to the connection if the channel keeps it.
	offered struct {
		from  *actor.PID
		batch session.Batch
	}
	linkEnded struct {
		from  *actor.PID
		leave bool
	}
)

// Dropped leaves the batch unacknowledged, so the client sends it again.
func (*offered) Dropped() {}

// To a match. What clients send is quiet, as the match has no use for it before its next tick.
type (
	// task runs on the match's actor.
	task func(*matchActor)
	// commitArrived says that the entry which the match awaited has committed.
	commitArrived struct{}
	// commanded follows a command to a match that is asleep.
	commanded struct{}

	command owner.Command
	// played is freed by the match.
	played struct {
		owner.Played
		// data holds the inputs' bytes, end to end.
		data []byte
	}
	measured struct {
		holder  owner.Holder
		quality owner.LinkQuality
	}
)

var playedPool = sync.Pool{New: func() any { return new(played) }}

// newPlayed copies what a packet brought.
func newPlayed(who owner.Holder, from *session.Played) *played {
	p, _ := playedPool.Get().(*played)
	p.Played = owner.Played{Holder: who, Session: from.Session, Position: from.Position, Round: from.Round, Inputs: p.Inputs[:0]}
	p.data = p.data[:0]
	for _, input := range from.Inputs {
		start := len(p.data)
		p.data = append(p.data, input.Data...)
		p.Inputs = append(p.Inputs, inputs.Input{Tick: input.Tick, ViewLag: uint32(input.ViewLag), Data: p.data[start:len(p.data):len(p.data)]})
	}
	return p
}

func (p *played) free() { playedPool.Put(p) }

func (*command) Quiet()    {}
func (*played) Quiet()     {}
func (*measured) Quiet()   {}
func (p *played) Dropped() { p.free() }
func (*measured) Dropped() {}
