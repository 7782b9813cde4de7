package peer

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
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
			if err != nil {
				n.Metrics.Drops.Inc(dropRefused)
				n.Log.Debug("refused a peer", "address", socket.RemoteAddr(), "error", err)
			} else if r := n.remote(conn.peer); r != nil {
				r.serve(conn)
			} else {
				_ = socket.Close()
			}
		})
	}
}

func (r *remote) keepDialing(address string) {
	n, warned := r.network, false
	for pause := firstRedial; r.ctx.Err() == nil; pause = min(2*pause, lastRedial) {
		conn, err := r.dial(address)
		switch {
		case err == nil:
			r.serve(conn)
			pause, warned = firstRedial, false
		case r.ctx.Err() == nil:
			r.discard()
			n.Handler.Disconnected(r.id)
			if !warned {
				n.Log.Warn("cannot reach a peer", "address", address, "error", err)
				warned = true
			}
		}
		wait.Sleep(r.ctx, pause)
	}
}

func (r *remote) dial(address string) (*connection, error) {
	socket, err := (&net.Dialer{Timeout: handshakeTimeout}).DialContext(r.ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return r.network.greet(r.ctx, socket, r.id)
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
