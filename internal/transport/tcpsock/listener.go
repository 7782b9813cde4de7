// Package tcpsock makes many busy TCP connections cheap, as udpsock does a UDP socket.
//
// With Go's netpoller, each message wakes a goroutine to read it and another to write it. Here a few
// pollers read all connections on a cadence, and a sender writes at once if the socket has room. That
// needs Linux. Elsewhere, and until it is detached, a connection is an ordinary one.
package tcpsock

import (
	"net"
	"sync"
)

// Listener gives each connection as a *Conn, and keeps a limit on those that are open.
type Listener struct {
	net.Listener
	pollers *Pollers
	places  chan struct{}
	closed  chan struct{}
	close   func()
}

// Listen wraps a listener. Connections beyond the limit wait to be accepted.
func Listen(inner net.Listener, limit int, pollers *Pollers) *Listener {
	l := &Listener{Listener: inner, pollers: pollers, places: make(chan struct{}, limit), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	return l
}

func (l *Listener) Accept() (net.Conn, error) {
	select {
	case l.places <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	leave := sync.OnceFunc(func() { <-l.places })
	conn, err := l.Listener.Accept()
	if err != nil {
		leave()
		return nil, err
	}
	return &Conn{Conn: conn, pollers: l.pollers, leave: leave}, nil
}

func (l *Listener) Close() error {
	l.close()
	return l.Listener.Close()
}

// Conn is an accepted connection.
type Conn struct {
	net.Conn
	pollers *Pollers
	leave   func()
	// socket is nil until Detach. Only Close may overlap that, and mu orders the two.
	mu     sync.Mutex
	socket *Socket
}

// Detach takes the connection from the netpoller, and returns nil if it cannot. From then on it is read
// only within Socket.Run, a write never blocks, and deadlines have no effect.
func (c *Conn) Detach() *Socket {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.socket = c.pollers.adopt(c.Conn, c.leave)
	return c.socket
}

func (c *Conn) Read(buffer []byte) (int, error) {
	if c.socket != nil {
		return c.socket.read(buffer)
	}
	return c.Conn.Read(buffer)
}

func (c *Conn) Write(data []byte) (int, error) {
	if c.socket != nil {
		return c.socket.write(data)
	}
	return c.Conn.Write(data)
}

func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket != nil {
		c.socket.Close()
		return nil
	}
	defer c.leave()
	return c.Conn.Close()
}
