package cluster

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// serveFunc carries out a call on this node.
type serveFunc func(context.Context, *peerv1.Call) *peerv1.Reply

// caller makes calls to any node, and pairs the replies with them.
type caller struct {
	self  uint64
	serve serveFunc
	// send reports false if the peer seems to be gone.
	send func(to uint64, m *peerv1.Message) bool

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]pendingCall
}

type pendingCall struct {
	peer  uint64
	reply chan *peerv1.Reply
}

func newCaller(self uint64, serve serveFunc, send func(uint64, *peerv1.Message) bool) *caller {
	return &caller{self: self, serve: serve, send: send, waiting: map[uint64]pendingCall{}}
}

// call has a node, which may be this one, carry out a call once. ctx must have a deadline.
func (c *caller) call(ctx context.Context, node uint64, call *peerv1.Call) (*peerv1.Reply, error) {
	if node == c.self {
		reply := c.serve(ctx, call)
		return reply, errorOf(reply)
	}
	id, replies := c.add(node)
	deadline, _ := ctx.Deadline()
	call.Id, call.Traceparent, call.TimeoutMs = id, telemetry.Traceparent(ctx), uint32(max(time.Until(deadline).Milliseconds(), 1))
	giveUp := func() { c.settle(node, id, nil) }
	if !c.send(node, &peerv1.Message{Kind: peerv1.Kind_KIND_CALL, Call: call, Urgent: true}) {
		giveUp()
	}
	defer context.AfterFunc(ctx, giveUp)()
	reply := <-replies
	if reply == nil {
		return nil, errUnreachable
	}
	return reply, errorOf(reply)
}

func (c *caller) add(peer uint64) (uint64, <-chan *peerv1.Reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	call := pendingCall{peer, make(chan *peerv1.Reply, 1)}
	c.waiting[c.lastID] = call
	return c.lastID, call.reply
}

// settle ends a call, unless it has ended already. A nil reply stands for no answer.
func (c *caller) settle(peer, id uint64, reply *peerv1.Reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call, ok := c.waiting[id]; ok && call.peer == peer {
		delete(c.waiting, id)
		call.reply <- reply
	}
}

func (c *caller) failWhere(gone func(peer uint64) bool) {
	c.mu.Lock()
	waiting := maps.Clone(c.waiting)
	c.mu.Unlock()
	for id, call := range waiting {
		if gone(call.peer) {
			c.settle(call.peer, id, nil)
		}
	}
}
