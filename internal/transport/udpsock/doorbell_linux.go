package udpsock

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// doorbell lets a goroutine park until a socket is readable. It is an epoll instance that the
// netpoller watches, and that watches the socket only while armed. Blocking in a system call
// instead would hold a scheduler slot, and on one core delay ticks.
type doorbell struct {
	fd     int
	file   *os.File
	raw    syscall.RawConn
	events [1]unix.EpollEvent
	rung   func(uintptr) bool
}

func newDoorbell(socket int) (*doorbell, error) {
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
	b := &doorbell{fd: fd, file: os.NewFile(uintptr(fd), "udp doorbell")}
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

func (b *doorbell) arm(socket int) error {
	b.events[0] = unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT}
	return unix.EpollCtl(b.fd, unix.EPOLL_CTL_MOD, socket, &b.events[0])
}

func (b *doorbell) wait() error { return b.raw.Read(b.rung) }
