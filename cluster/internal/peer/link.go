package peer

import (
	"context"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

const (
	// maxBacklog bounds the bytes that wait for one peer. Messages beyond it are dropped, and
	// replication repairs the gap.
	maxBacklog = 64 << 20
	// keptBuffer is the most that a link holds on to after a burst.
	keptBuffer = 1 << 20
	// writeTimeout closes a connection that takes no more bytes, so that a fresh one is tried.
	writeTimeout = 10 * time.Second
	// partingTimeout bounds the last write of a link that is being closed.
	partingTimeout = 100 * time.Millisecond
)

// link is the way to one peer, across connections. It is the process behind the peer's PID.
type link struct {
	network *Network
	id      uint64
	pid     *actor.PID
	ctx     context.Context
	cancel  context.CancelFunc
	dialing sync.Once
	// serving is held for the life of a connection, so that an old one's messages and end never
	// follow a new one's.
	serving sync.Mutex

	mu      sync.Mutex
	newest  *connection
	backlog []byte
	urgent  bool
	wroteAt time.Time
	// due fires when the backlog is to be written.
	due *time.Timer
}

func newLink(n *Network, id uint64) *link {
	l := &link{network: n, id: id, pid: pidOf(id), due: time.NewTimer(0)}
	l.ctx, l.cancel = context.WithCancel(n.ctx)
	return l
}

// SendUserMessage queues a *peerv1.Message. It waits for a connection if there is none yet.
func (l *link) SendUserMessage(_ *actor.PID, message any) {
	m, ok := message.(*peerv1.Message)
	if !ok {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.backlog) > maxBacklog || len(m.GetData()) > maxFrame-readBuffer {
		l.network.Metrics.Drops.Inc(dropBacklog)
		return
	}
	first := len(l.backlog) == 0
	l.backlog = appendFrame(l.backlog, m)
	switch settings := l.network.Settings; {
	case m.GetUrgent() && !l.urgent:
		l.urgent = true
		l.due.Reset(settings.UrgentEvery - time.Since(l.wroteAt))
	case first:
		l.due.Reset(settings.BatchEvery)
	}
}

// SendSystemMessage does nothing: no node may stop or watch another's actors.
func (*link) SendSystemMessage(*actor.PID, any) {}

// Stop does nothing, for the same reason.
func (*link) Stop(*actor.PID) {}

// take swaps the backlog for an empty buffer.
func (l *link) take(spare []byte) []byte {
	if cap(spare) > keptBuffer {
		spare = nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	batch := l.backlog
	l.backlog, l.urgent, l.wroteAt = spare[:0], false, time.Now()
	return batch
}

func (l *link) discard() { l.take(nil) }

// serve runs a connection until it ends. It replaces any other.
func (l *link) serve(conn *connection) {
	l.mu.Lock()
	if l.newest != nil {
		_ = l.newest.socket.Close()
	}
	l.newest = conn
	l.mu.Unlock()
	l.serving.Lock()
	defer l.serving.Unlock()

	ctx, cancel := context.WithCancel(l.ctx)
	var writing sync.WaitGroup
	writing.Go(func() { l.write(ctx, conn) })
	l.read(conn)
	cancel()
	_ = conn.socket.Close()
	writing.Wait()
	l.discard()
	if l.ctx.Err() == nil {
		l.network.Handler.Broke(l.id)
	}
}

func (l *link) write(ctx context.Context, conn *connection) {
	defer conn.socket.Close()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(partingTimeout, func() { _ = conn.socket.Close() })
	})()
	var batch []byte
	for last := false; !last; {
		select {
		case <-l.due.C:
		case <-ctx.Done():
			last = true
		}
		if batch = l.take(batch); len(batch) == 0 {
			continue
		}
		_ = conn.socket.SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := conn.tls.Write(batch); err != nil {
			return
		}
	}
}

func (l *link) read(conn *connection) {
	n := l.network
	m := &peerv1.Message{Kind: peerv1.Kind_KIND_HELLO}
	n.Handler.Receive(l.id, m)
	for {
		frame, err := readFrame(conn.reader)
		if err != nil {
			return
		}
		*m = peerv1.Message{}
		if err := m.UnmarshalVT(frame); err != nil || m.GetFormat() > Format {
			n.Metrics.Drops.Inc(dropUnreadable)
			continue
		}
		n.Handler.Receive(l.id, m)
	}
}
