package peer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

const (
	// maxBacklog bounds the bytes that wait for one peer. Messages beyond it are dropped, and
	// replication repairs the gap.
	maxBacklog = 64 << 20
	// keptBuffer is the most that a remote holds on to after a burst.
	keptBuffer = 1 << 20
	// writeTimeout closes a connection that takes no more bytes, so that a fresh one is tried.
	writeTimeout = 10 * time.Second
	// partingTimeout bounds the last write of a connection that is being closed.
	partingTimeout = 100 * time.Millisecond
	// flushTimeout bounds the wait of a tick for its standby's socket.
	flushTimeout = 10 * time.Millisecond
)

// remote is the way to one peer, across connections.
type remote struct {
	network *Network
	id      uint64
	ctx     context.Context
	cancel  context.CancelFunc
	dialing sync.Once
	// address is nil for a peer that has not been seen with a lease.
	address atomic.Pointer[string]
	// serving is held for the life of a connection, so that an old one's messages and end never
	// follow a new one's.
	serving sync.Mutex

	mu      sync.Mutex
	newest  *connection
	backlog []byte
	urgent  bool
	wroteAt time.Time
	// flushed, if set, is closed when the backlog has been written.
	flushed chan struct{}
	// due fires when the backlog is to be written.
	due *time.Timer
}

func newRemote(n *Network, id uint64) *remote {
	r := &remote{network: n, id: id, due: time.NewTimer(0)}
	r.ctx, r.cancel = context.WithCancel(n.ctx)
	return r
}

// send queues a message. It waits for a connection if there is none yet.
func (r *remote) send(m *peerv1.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.backlog) > maxBacklog || len(m.GetData()) > maxFrame-readBuffer {
		r.network.Metrics.Drops.Inc(dropBacklog)
		return
	}
	first := len(r.backlog) == 0
	r.backlog = appendFrame(r.backlog, m)
	switch settings := r.network.Settings; {
	case m.GetUrgent() && !r.urgent:
		r.urgent = true
		r.due.Reset(settings.UrgentEvery - time.Since(r.wroteAt))
	case first:
		r.due.Reset(settings.BatchEvery)
	}
}

func (r *remote) flush() {
	r.mu.Lock()
	if r.flushed == nil {
		r.flushed = make(chan struct{})
	}
	flushed := r.flushed
	r.urgent = true
	r.due.Reset(0)
	r.mu.Unlock()
	select {
	case <-flushed:
	case <-time.After(flushTimeout):
	}
}

func (r *remote) isNewest(conn *connection) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newest == conn
}

// take swaps the backlog for an empty buffer. The caller closes flushed, if it is set.
func (r *remote) take(spare []byte) (batch []byte, flushed chan struct{}) {
	if cap(spare) > keptBuffer {
		spare = nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	batch, flushed = r.backlog, r.flushed
	r.backlog, r.flushed, r.urgent, r.wroteAt = spare[:0], nil, false, time.Now()
	return batch, flushed
}

func (r *remote) discard() { r.take(nil) }

// serve runs a connection until it ends. It replaces any other.
func (r *remote) serve(conn *connection) {
	r.mu.Lock()
	if r.newest != nil {
		_ = r.newest.socket.Close()
	}
	r.newest = conn
	r.mu.Unlock()
	r.serving.Lock()
	defer r.serving.Unlock()

	ctx, cancel := context.WithCancel(r.ctx)
	var writing sync.WaitGroup
	writing.Go(func() { r.write(ctx, conn) })
	r.read(conn)
	cancel()
	_ = conn.socket.Close()
	writing.Wait()
	r.discard()
	if r.ctx.Err() == nil {
		r.network.Handler.Interrupted(r.id)
	}
}

func (r *remote) write(ctx context.Context, conn *connection) {
	defer conn.socket.Close()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(partingTimeout, func() { _ = conn.socket.Close() })
	})()
	var batch []byte
	for last := false; !last; {
		select {
		case <-r.due.C:
		case <-ctx.Done():
			last = true
		}
		var flushed chan struct{}
		batch, flushed = r.take(batch)
		if len(batch) > 0 {
			_ = conn.socket.SetWriteDeadline(time.Now().Add(writeTimeout))
			if _, err := conn.tls.Write(batch); err != nil {
				return
			}
			r.network.Metrics.PeerBytesOut.Add(len(batch))
		}
		if flushed != nil {
			close(flushed)
		}
	}
}

func (r *remote) read(conn *connection) {
	n := r.network
	m := &peerv1.Message{Kind: peerv1.Kind_KIND_HELLO}
	n.Handler.Receive(r.id, m)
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
		n.Handler.Receive(r.id, m)
	}
}
