package client

import (
	"errors"
	"slices"
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim/schema"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// With this many updates or bytes of them unread, reliable messages wait in the machine.
	maxUnread      = 4096
	maxUnreadBytes = 4 << 20
	// With this many snapshots or notices unread, the oldest of the kind makes room.
	maxUnreadSnapshots = 32
	maxUnreadNotices   = 256
	// maxRecent bounds the snapshots kept to interpolate between: half a second's at 60 Hz.
	maxRecent = 32
)

// updates is the machine's machine.App. The client's mutex guards it.
type updates struct {
	// queue[head:] is unread.
	queue                     []Update
	head                      int
	bytes, snapshots, notices int

	// recent holds the newest snapshots of one epoch, oldest first.
	recent []*Snapshot
	// now is the time of the call to the machine that is under way.
	now   time.Time
	trace snapshot.Tracer

	requests   requests
	translator translator
	// retranslate tells that the server's schema has changed since the input was set.
	retranslate bool
}

func (u *updates) len() int { return len(u.queue) - u.head }

func (u *updates) push(update Update) {
	if u.head > 0 && len(u.queue) == cap(u.queue) {
		u.queue, u.head = slices.Delete(u.queue, 0, u.head), 0
	}
	u.queue = append(u.queue, update)
	u.count(update, 1)
	if u.snapshots > maxUnreadSnapshots {
		u.dropOldest(func(update Update) bool { _, ok := update.(*Snapshot); return ok })
	}
	if u.notices > maxUnreadNotices {
		u.dropOldest(isNotice)
	}
}

func (u *updates) pop() Update {
	if u.len() == 0 {
		return nil
	}
	update := u.queue[u.head]
	u.queue[u.head] = nil
	u.head++
	u.count(update, -1)
	return update
}

func (u *updates) dropOldest(matches func(Update) bool) {
	i := u.head + slices.IndexFunc(u.queue[u.head:], matches)
	u.count(u.queue[i], -1)
	u.queue = slices.Delete(u.queue, i, i+1)
}

// isNotice is true of the updates that a later one of their kind supersedes.
func isNotice(update Update) bool {
	switch update.(type) {
	case Status, Quality, Round:
		return true
	}
	return false
}

func (u *updates) count(update Update, sign int) {
	switch update := update.(type) {
	case *Snapshot:
		u.snapshots += sign
	case Event:
		u.bytes += sign * len(update.Payload)
	case Reply:
		u.bytes += sign * len(update.Payload)
	case Frame:
		u.bytes += sign * update.frame.SizeVT()
	case Checkpoint:
		u.bytes += sign * update.checkpoint.SizeVT()
	default:
		if isNotice(update) {
			u.notices += sign
		}
	}
}

func (u *updates) Busy() bool { return u.len() >= maxUnread || u.bytes >= maxUnreadBytes }

func (u *updates) Event(tick uint64, payload []byte) { u.push(Event{Tick: tick, Payload: payload}) }
func (u *updates) Round(number int)                  { u.push(Round{Number: number}) }

func (u *updates) Status(status link.Status) {
	if status.State.Final() {
		u.requests.failAll(errors.Join(ErrClosed, status.Err))
	}
	u.push(statusOf(status))
}

func (u *updates) Schema(server *schema.Schema) {
	u.retranslate = u.retranslate || server != u.translator.server
	u.translator.server = server
}

func (u *updates) Reply(reply *wirev1.Reply) {
	if !u.requests.answer(replyOf(reply)) {
		u.push(replyOf(reply))
	}
}

func (u *updates) Rejected(command uint64) {
	u.requests.answer(Reply{Command: command, Err: ErrRejected})
	u.push(Rejected{Command: command})
}

func (u *updates) Resync() {
	u.requests.failAll(ErrReplyLost)
	u.push(Resync{})
}

func (u *updates) Level(level quality.Level, reading quality.Reading) {
	u.push(qualityOf(level, reading))
}

func (u *updates) Checkpoint(checkpoint *wirev1.LockstepCheckpoint) {
	u.push(Checkpoint{Tick: checkpoint.Tick, checkpoint: checkpoint})
}

func (u *updates) Frame(frame *wirev1.Frame) {
	if u.trace.Snapshot != nil {
		u.trace.Snapshot(u.now)
	}
	u.push(Frame{Tick: frame.Tick, frame: frame})
}

func (u *updates) Snapshot(epoch, tick uint64, entities []snapshot.Entity) {
	if u.trace.Snapshot != nil {
		u.trace.Snapshot(u.now)
	}
	s := &Snapshot{Epoch: epoch, Tick: tick, Received: u.now, Entities: make([]Entity, 0, len(entities))}
	for _, entity := range entities {
		known := true
		if u.translator.needed() {
			entity.Data, known = u.translator.entity(entity.Data)
		}
		if known {
			s.Entities = append(s.Entities, Entity(entity))
		}
	}
	switch {
	case len(u.recent) > 0 && u.recent[0].Epoch != epoch:
		u.recent = nil
	case len(u.recent) > 0 && u.recent[len(u.recent)-1].Tick == tick:
		u.recent = u.recent[:len(u.recent)-1]
	case len(u.recent) == maxRecent:
		u.recent = slices.Delete(u.recent, 0, 1)
	}
	u.recent = append(u.recent, s)
	u.push(s)
}

func statusOf(s link.Status) Status {
	return Status{State: State(s.State), Attempt: s.Attempt, Resumed: s.Resumed, Reason: s.Reason, Err: s.Err, Result: s.Result, EndReason: s.EndReason}
}
