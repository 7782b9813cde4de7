package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/rally/rally/cluster/internal/peer"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// maxServing bounds the peers' calls that a node works on at once. More are refused.
const maxServing = 4096

var dropUnknownKind = telemetry.NewDropReason("peer_unknown_kind")

// inbox sorts what the peers send: replication, calls and replies.
type inbox struct {
	replication *replication
	network     *peer.Network
	caller      *caller
	serve       serveFunc
	tasks       *tasks
	callTimeout time.Duration
	metrics     *telemetry.Metrics

	// serving has an element for each call in progress.
	serving chan struct{}
}

func (in *inbox) Receive(from uint64, m *peerv1.Message) {
	var taken bool
	in.replication.do(func(n *replica.Node) { taken = n.Receive(from, m) })
	switch {
	case taken:
	case m.GetKind() == peerv1.Kind_KIND_CALL && m.GetCall() != nil:
		in.answer(from, m.GetCall())
	case m.GetKind() == peerv1.Kind_KIND_REPLY && m.GetReply() != nil:
		in.caller.settle(from, m.GetReply().GetId(), m.GetReply())
	default:
		in.metrics.Drops.Inc(dropUnknownKind)
	}
}

func (in *inbox) Interrupted(peer uint64) {
	in.replication.do(func(n *replica.Node) { n.Interrupted(peer) })
	in.caller.failWhere(func(called uint64) bool { return called == peer })
}

func (in *inbox) Disconnected(peer uint64) {
	in.replication.do(func(n *replica.Node) { n.Disconnected(peer) })
	in.caller.failWhere(func(called uint64) bool { return called == peer })
}

func (in *inbox) answer(from uint64, call *peerv1.Call) {
	select {
	case in.serving <- struct{}{}:
	default:
		in.reply(from, call, failed(fmt.Errorf("%w: a node has too many calls waiting", ErrUnavailable)))
		return
	}
	in.tasks.spawn(func() {
		defer func() { <-in.serving }()
		timeout := min(time.Duration(call.GetTimeoutMs())*time.Millisecond, in.callTimeout)
		ctx, cancel := context.WithTimeout(telemetry.Under(in.tasks.ctx, call.GetTraceparent()), timeout)
		defer cancel()
		in.reply(from, call, in.serve(ctx, call))
	})
}

func (in *inbox) reply(to uint64, call *peerv1.Call, reply *peerv1.Reply) {
	reply.Id = call.GetId()
	in.replication.do(func(n *replica.Node) {
		if n.Knows(to) {
			in.network.Send(to, &peerv1.Message{Kind: peerv1.Kind_KIND_REPLY, Reply: reply, Urgent: true})
		}
	})
}
