package netsim

import (
	"net"
	"os"
	"sync"
	"time"
)

// Socket is one end of a Pipe: a net.Conn and a net.PacketConn that keeps packets whole.
type Socket struct {
	local, remote *net.UDPAddr
	in, out       *lane
}

// lane is a Path that one socket writes and the other reads.
type lane struct {
	mu       sync.Mutex
	path     *Path
	deadline time.Time
	closed   bool
	// changed is closed and replaced whenever a waiting reader should look again.
	changed chan struct{}
}

// Pipe joins two sockets by a simulated network. It starts no goroutine.
func Pipe(seed uint64, profile Profile) (client, server *Socket) {
	upPath, downPath := NewPaths(seed, profile)
	up := &lane{path: upPath, changed: make(chan struct{})}
	down := &lane{path: downPath, changed: make(chan struct{})}
	clientAddr := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}
	serverAddr := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 2}
	return &Socket{clientAddr, serverAddr, down, up}, &Socket{serverAddr, clientAddr, up, down}
}

func (l *lane) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	close(l.changed)
	l.changed = make(chan struct{})
}

// Outgoing lends out the path that this socket writes to, to change it or read its Stats.
func (s *Socket) Outgoing(use func(*Path)) { s.out.change(func() { use(s.out.path) }) }

// Write sends one packet, and never blocks.
func (s *Socket) Write(packet []byte) (int, error) {
	s.in.mu.Lock()
	closed := s.in.closed
	s.in.mu.Unlock()
	if closed {
		return 0, net.ErrClosed
	}
	s.Outgoing(func(path *Path) { path.Send(time.Now(), packet) })
	return len(packet), nil
}

// Read waits for one packet, and cuts it to the size of the buffer.
func (s *Socket) Read(buffer []byte) (int, error) {
	for {
		s.in.mu.Lock()
		now, closed, deadline, changed := time.Now(), s.in.closed, s.in.deadline, s.in.changed
		expired := !deadline.IsZero() && !now.Before(deadline)
		packet, arrived := []byte(nil), false
		if !closed && !expired {
			packet, arrived = s.in.path.Receive(now)
		}
		wake, _ := s.in.path.Next()
		s.in.mu.Unlock()

		switch {
		case closed:
			return 0, net.ErrClosed
		case expired:
			return 0, os.ErrDeadlineExceeded
		case arrived:
			return copy(buffer, packet), nil
		case wake.IsZero() || (!deadline.IsZero() && deadline.Before(wake)):
			wake = deadline
		}
		var due <-chan time.Time
		if !wake.IsZero() {
			due = time.After(wake.Sub(now))
		}
		select {
		case <-changed:
		case <-due:
		}
	}
}

func (s *Socket) ReadFrom(buffer []byte) (int, net.Addr, error) {
	n, err := s.Read(buffer)
	return n, s.remote, err
}

func (s *Socket) WriteTo(packet []byte, _ net.Addr) (int, error) { return s.Write(packet) }

// Close ends this socket's reads and writes. As with UDP, the other end is not told.
func (s *Socket) Close() error {
	s.in.change(func() { s.in.closed = true })
	return nil
}

func (s *Socket) SetReadDeadline(deadline time.Time) error {
	s.in.change(func() { s.in.deadline = deadline })
	return nil
}

func (s *Socket) SetDeadline(deadline time.Time) error { return s.SetReadDeadline(deadline) }
func (s *Socket) SetWriteDeadline(time.Time) error     { return nil }
func (s *Socket) LocalAddr() net.Addr                  { return s.local }
func (s *Socket) RemoteAddr() net.Addr                 { return s.remote }
