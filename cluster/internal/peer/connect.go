package peer

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/rally/rally/internal/base/wait"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

const (
	handshakeTimeout = 3 * time.Second
	// maxHandshakes bounds the connections that have not yet proved the key. More are closed at once.
	maxHandshakes = 128
	firstRedial   = 20 * time.Millisecond
	lastRedial    = 500 * time.Millisecond
)

// errProbe is a peer that only wanted to know whether this node lives.
var errProbe = errors.New("the peer left without a hello")

// connection is an authenticated socket.
type connection struct {
	socket net.Conn
	tls    *tls.Conn
	reader *bufio.Reader
	peer   uint64
}

func (n *Network) accept() {
	pending := make(chan struct{}, maxHandshakes)
	for n.ctx.Err() == nil {
		socket, err := n.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Out of file descriptors, most likely.
			wait.Sleep(n.ctx, lastRedial)
			continue
		}
		select {
		case pending <- struct{}{}:
		default:
			n.Metrics.Drops.Inc(dropRefused)
			_ = socket.Close()
			continue
		}
		n.running.Go(func() {
			conn, err := n.greet(n.ctx, socket, 0)
			<-pending
			switch {
			case err == nil:
				n.adopt(conn)
			case !errors.Is(err, errProbe):
				n.Metrics.Drops.Inc(dropRefused)
				n.Log.Debug("refused a peer", "address", socket.RemoteAddr(), "error", err)
			}
		})
	}
}

// adopt serves a connection that this node will not dial again. When it ends, that may be the peer's
// death or only a reset, and the peer's listener tells which.
func (n *Network) adopt(conn *connection) {
	r := n.remote(conn.peer)
	if r == nil {
		_ = conn.socket.Close()
		return
	}
	r.serve(conn)
	if !r.isNewest(conn) || r.listens() || !r.serving.TryLock() {
		return
	}
	defer r.serving.Unlock()
	if r.isNewest(conn) && r.ctx.Err() == nil {
		n.Handler.Disconnected(r.id)
	}
}

// listens reports whether a holder of the key answers at the peer's address. It says no hello, which
// would replace the connection that the peer is dialing.
func (r *remote) listens() bool {
	address := r.address.Load()
	if address == nil {
		return false
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: handshakeTimeout}, Config: r.network.tls}
	probe, err := dialer.DialContext(r.ctx, "tcp", *address)
	if err == nil {
		_ = probe.Close()
	}
	return err == nil
}

func (r *remote) keepDialing(address string) {
	n, warned, reached := r.network, false, time.Now()
	for pause := firstRedial; r.ctx.Err() == nil; pause = min(2*pause, lastRedial) {
		began := time.Now()
		conn, err := n.dial(r.ctx, r.id, address)
		switch {
		case err == nil:
			r.serve(conn)
			pause, warned, reached = firstRedial, false, time.Now()
		case r.ctx.Err() == nil:
			r.discard()
			n.Handler.Disconnected(r.id)
			// A node that has drained is forgotten before then.
			if !warned && time.Since(reached) > time.Second {
				n.Log.Warn("cannot reach a peer", "address", address, "error", err)
				warned = true
			}
		}
		// After a connection that lasted, the next dial comes at once, since a failover waits on it.
		wait.Sleep(r.ctx, pause-time.Since(began))
	}
}

func (n *Network) dial(ctx context.Context, id uint64, address string) (*connection, error) {
	socket, err := (&net.Dialer{Timeout: handshakeTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return n.greet(ctx, socket, id)
}

// greet authenticates a socket: as the dialer if it expects a certain peer, and else as the
// listener. The hellos name both runs, so that nothing meant for a dead node reaches whoever has
// its address now. On an error the socket is closed.
func (n *Network) greet(ctx context.Context, socket net.Conn, expected uint64) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	disarm := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn := &connection{socket: socket, peer: expected}
	var err error
	if expected != 0 {
		conn.tls = tls.Client(socket, n.tls)
		if err = conn.sendHello(n.Self); err == nil {
			err = conn.readHello(n.Self)
		}
	} else {
		conn.tls = tls.Server(socket, n.tls)
		if err = conn.readHello(n.Self); err == nil {
			err = conn.sendHello(n.Self)
		}
	}
	if !disarm() {
		err = fmt.Errorf("handshake: %w", ctx.Err())
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return conn, nil
}

func (c *connection) sendHello(self uint64) error {
	_, err := c.tls.Write(appendFrame(nil, &peerv1.Message{Kind: peerv1.Kind_KIND_HELLO, From: self, To: c.peer}))
	return err
}

func (c *connection) readHello(self uint64) error {
	if err := c.tls.Handshake(); err != nil {
		return err
	}
	c.reader = bufio.NewReaderSize(c.tls, readBuffer)
	frame, err := readFrame(c.reader)
	if errors.Is(err, io.EOF) && c.peer == 0 {
		return errProbe
	}
	if err != nil {
		return err
	}
	var hello peerv1.Message
	if err := hello.UnmarshalVT(frame); err != nil {
		return err
	}
	if hello.GetKind() != peerv1.Kind_KIND_HELLO || hello.GetTo() != self || hello.GetFrom() == 0 || c.peer != 0 && hello.GetFrom() != c.peer {
		return errors.New("the hello is for another node")
	}
	c.peer = hello.GetFrom()
	return nil
}
