package tcpsock

import (
	"errors"
	"io"
	"iter"
	"net"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxBacklog is a last resort. A writer that can drop messages does so well before it.
const maxBacklog = 1 << 20

var errBacklog = errors.New("the peer takes nothing that is written")

// Socket is a detached connection.
type Socket struct {
	poller *poller
	leave  func()

	// turn is held for a whole Run. The next four belong to that, and then to the poller.
	turn sync.Mutex
	// resume runs the reader until it calls suspend or returns.
	resume  func() (struct{}, bool)
	suspend func(struct{}) bool
	ended   chan struct{}
	// mayRead is set for one read each time that the reader is resumed.
	mayRead bool

	mu sync.Mutex
	// fd stays open while running, so that the reader needs no lock.
	fd int
	// backlog is what the kernel had no room for. The poller sends it, but only during a Run.
	backlog []byte
	// polled means that the poller has the socket, which it does within running.
	running, polled, writeClosed, closed bool
}

// Run runs a function that reads the connection, and returns when it has. It is a coroutine of the poller,
// suspended in any read that would block. So it must wait for nothing else, and start no goroutine that reads.
func (s *Socket) Run(reader func()) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.setRunning(true)
	defer s.setRunning(false)
	resume, stop := iter.Pull(func(yield func(struct{}) bool) {
		s.suspend = yield
		reader()
	})
	defer stop()
	s.resume, s.ended, s.mayRead = resume, make(chan struct{}), true
	if _, isWaiting := resume(); isWaiting && s.poll() {
		<-s.ended
	}
}

func (s *Socket) setRunning(running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = running
	s.releaseIfDone()
}

func (s *Socket) poll() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.polled = !s.closed && s.poller.add(s, s.interest()) == nil
	return s.polled
}

func (s *Socket) interest() uint32 {
	if len(s.backlog) > 0 {
		return unix.EPOLLIN | unix.EPOLLOUT
	}
	return unix.EPOLLIN
}

// attend is the poller's call.
func (s *Socket) attend(events uint32) {
	if events&unix.EPOLLOUT != 0 {
		s.sendBacklog()
	}
	if events&^unix.EPOLLOUT == 0 {
		return
	}
	s.mayRead = true
	if _, isWaiting := s.resume(); !isWaiting {
		s.mu.Lock()
		s.polled = false
		s.poller.remove(s)
		s.mu.Unlock()
		close(s.ended)
	}
}

func (s *Socket) read(buffer []byte) (int, error) {
	for len(buffer) > 0 {
		if !s.mayRead && !s.suspend(struct{}{}) {
			return 0, net.ErrClosed
		}
		s.mayRead = false
		switch n, errno := transfer(unix.SYS_RECVFROM, s.fd, buffer); {
		case errno == unix.EAGAIN:
		case errno != 0:
			return 0, errno
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
	return 0, nil
}

func (s *Socket) write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed || s.writeClosed:
		return 0, net.ErrClosed
	case len(s.backlog) > maxBacklog:
		return 0, errBacklog
	case len(s.backlog) > 0:
		s.backlog = append(s.backlog, data...)
		return len(data), nil
	}
	n, errno := transfer(unix.SYS_SENDTO, s.fd, data)
	if errno != 0 && errno != unix.EAGAIN {
		return 0, errno
	}
	if n < len(data) {
		s.backlog = append(s.backlog, data[n:]...)
		s.noteBacklog()
	}
	return len(data), nil
}

func (s *Socket) sendBacklog() {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, errno := transfer(unix.SYS_SENDTO, s.fd, s.backlog)
	s.backlog = s.backlog[n:]
	if len(s.backlog) == 0 || errno != 0 && errno != unix.EAGAIN { // The reader meets the error too.
		s.backlog = nil
		s.noteBacklog()
	}
}

// noteBacklog follows a backlog's beginning or end.
func (s *Socket) noteBacklog() {
	if s.polled {
		_ = s.poller.control(unix.EPOLL_CTL_MOD, s, s.interest())
	}
	if s.writeClosed && len(s.backlog) == 0 {
		_ = unix.Shutdown(s.fd, unix.SHUT_WR)
	}
}

// Backlog counts the bytes that have been written, and wait for room in the kernel.
func (s *Socket) Backlog() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.backlog)
}

// CloseWrite ends the stream to the peer, behind the backlog.
func (s *Socket) CloseWrite() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.writeClosed = true
		s.noteBacklog()
	}
}

// Close drops the backlog. The reader gets what the kernel holds, and then the stream's end.
func (s *Socket) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.closed, s.backlog = true, nil
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
		s.releaseIfDone()
	}
}

func (s *Socket) releaseIfDone() {
	if s.closed && !s.running && s.fd >= 0 {
		unix.Close(s.fd)
		s.fd = -1
		s.leave()
	}
}

// transfer never blocks, so the scheduler need not hear of the call.
func transfer(trap uintptr, fd int, data []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}
