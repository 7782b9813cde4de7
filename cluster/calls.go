package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// maxServing bounds the peers' calls that a node works on at once. More are refused.
const maxServing = 4096

var dropUnknownKind = telemetry.NewDropReason("peer_unknown_kind")

// pendingCalls are the calls between this node and its peers that await an answer.
type pendingCalls struct {
	serving chan struct{}

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]pendingCall
}

type pendingCall struct {
	peer  uint64
	reply chan *peerv1.Reply
}

func newPendingCalls() *pendingCalls {
	return &pendingCalls{serving: make(chan struct{}, maxServing), waiting: map[uint64]pendingCall{}}
}

func (p *pendingCalls) add(peer uint64) (uint64, <-chan *peerv1.Reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastID++
	call := pendingCall{peer, make(chan *peerv1.Reply, 1)}
	p.waiting[p.lastID] = call
	return p.lastID, call.reply
}

// settle ends a call, unless it has ended already.
func (p *pendingCalls) settle(peer, id uint64, reply *peerv1.Reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if call, ok := p.waiting[id]; ok && call.peer == peer {
		delete(p.waiting, id)
		call.reply <- reply
	}
}

func (p *pendingCalls) failWhere(gone func(peer uint64) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, call := range p.waiting {
		if gone(call.peer) {
			delete(p.waiting, id)
			call.reply <- failed(errUnreachable)
		}
	}
}

// call has a node, which may be this one, carry out a call once. ctx must have a deadline.
func (c *Cluster) call(ctx context.Context, node uint64, call *peerv1.Call) (*peerv1.Reply, error) {
	if node == c.id {
		reply := c.serve(ctx, call)
		return reply, errorOf(reply)
	}
	id, replies := c.calls.add(node)
	deadline, _ := ctx.Deadline()
	call.Id, call.Traceparent, call.TimeoutMs = id, telemetry.Traceparent(ctx), uint32(max(time.Until(deadline).Milliseconds(), 1))
	c.locked(func() {
		if c.replica.Suspects(node) || !c.replica.Knows(node) {
			c.calls.settle(node, id, failed(errUnreachable))
			return
		}
		c.network.Send(node, &peerv1.Message{Kind: peerv1.Kind_KIND_CALL, Call: call, Urgent: true})
	})
	defer context.AfterFunc(ctx, func() { c.calls.settle(node, id, failed(errUnreachable)) })()
	reply := <-replies
	return reply, errorOf(reply)
}

// inbox takes what the peers send.
type inbox struct{ *Cluster }

func (in inbox) Receive(from uint64, m *peerv1.Message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.replica.Receive(from, m):
	case m.GetKind() == peerv1.Kind_KIND_CALL && m.GetCall() != nil:
		in.answer(from, m.GetCall())
	case m.GetKind() == peerv1.Kind_KIND_REPLY && m.GetReply() != nil:
		in.calls.settle(from, m.GetReply().GetId(), m.GetReply())
	default:
		in.metrics.Drops.Inc(dropUnknownKind)
	}
}

func (in inbox) Broke(peer uint64) {
	in.locked(func() { in.replica.LinkBroke(peer) })
	in.calls.failWhere(func(called uint64) bool { return called == peer })
}

func (in inbox) answer(from uint64, call *peerv1.Call) {
	send := func(reply *peerv1.Reply) {
		reply.Id = call.GetId()
		if in.replica.Knows(from) {
			in.network.Send(from, &peerv1.Message{Kind: peerv1.Kind_KIND_REPLY, Reply: reply, Urgent: true})
		}
	}
	select {
	case in.calls.serving <- struct{}{}:
	default:
		send(failed(fmt.Errorf("%w: a node has too many calls waiting", ErrUnavailable)))
		return
	}
	in.spawn(func() {
		defer func() { <-in.calls.serving }()
		timeout := min(time.Duration(call.GetTimeoutMs())*time.Millisecond, in.settings.CallTimeout)
		ctx, cancel := context.WithTimeout(telemetry.Under(in.ctx, call.GetTraceparent()), timeout)
		defer cancel()
		reply := in.serve(ctx, call)
		in.locked(func() { send(reply) })
	})
}
