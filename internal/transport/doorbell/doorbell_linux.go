package doorbell

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Bell lets a goroutine park until a socket, or an epoll instance, is readable. It is an epoll instance that the
// netpoller watches, and that watches the socket only while armed. Blocking in a system call
// instead would hold a scheduler slot, and on one core delay ticks.
type Bell struct {
	fd     int
	file   *os.File
	raw    syscall.RawConn
	events [1]unix.EpollEvent
	rung   func(uintptr) bool
}

// New returns a bell for one descriptor.
func New(socket int) (*Bell, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, true)
	if err == nil {
		err = unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, socket, &unix.EpollEvent{Events: unix.EPOLLONESHOT})
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	b := &Bell{fd: fd, file: os.NewFile(uintptr(fd), "doorbell")}
	b.rung = func(fd uintptr) bool {
		n, _ := unix.EpollWait(int(fd), b.events[:], 0)
		return n != 0 // After an interruption the caller just reads, and arms again.
	}
	if b.raw, err = b.file.SyscallConn(); err != nil {
		b.file.Close()
		return nil, err
	}
	return b, nil
}

// Arm must come before each Wait.
func (b *Bell) Arm(socket int) error {
	b.events[0] = unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT}
	return unix.EpollCtl(b.fd, unix.EPOLL_CTL_MOD, socket, &b.events[0])
}

// Wait fails once the bell is closed.
func (b *Bell) Wait() error { return b.raw.Read(b.rung) }

// Close ends a Wait.
func (b *Bell) Close() { b.file.Close() }
