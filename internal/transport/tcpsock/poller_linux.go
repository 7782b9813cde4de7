package tcpsock

import (
	"errors"
	"net"
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rally/rally/internal/transport/doorbell"
)

const (
	// batchSize is how many sockets are served before other goroutines get a turn.
	batchSize = 128
	// quietCadences without a message make a poller quiet.
	quietCadences = 8
)

// Pollers read the detached connections, on up to half of the cores. They start as they are needed.
type Pollers struct {
	cadence time.Duration

	mu      sync.Mutex
	all     []*poller
	turn    int
	running sync.WaitGroup
}

// NewPollers takes the pause between reads of busy connections.
func NewPollers(cadence time.Duration) *Pollers {
	return &Pollers{cadence: cadence, all: make([]*poller, (runtime.GOMAXPROCS(0)+1)/2)}
}

// Close must come after the last Detach and Run.
func (p *Pollers) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, one := range p.all {
		if one != nil {
			one.bell.Close()
		}
	}
	p.running.Wait()
}

func (p *Pollers) adopt(conn net.Conn, leave func()) *Socket {
	kernels, hasSocket := conn.(syscall.Conn)
	if !hasSocket {
		return nil
	}
	raw, rawErr := kernels.SyscallConn()
	poller, pollerErr := p.next()
	if rawErr != nil || pollerErr != nil {
		return nil
	}
	s := &Socket{poller: poller, leave: leave}
	var dupErr error
	if err := raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); err != nil || dupErr != nil {
		return nil
	}
	conn.Close()
	return s
}

func (p *Pollers) next() (*poller, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turn = (p.turn + 1) % len(p.all)
	if p.all[p.turn] == nil {
		started, err := newPoller()
		if err != nil {
			return nil, err
		}
		p.all[p.turn] = started
		p.running.Go(func() { started.serve(p.cadence) })
	}
	return p.all[p.turn], nil
}

// poller is a level-triggered epoll instance. A socket gets one read in a round, so none can starve another.
type poller struct {
	fd   int
	bell *doorbell.Bell

	mu      sync.Mutex
	sockets map[int32]*Socket
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	bell, err := doorbell.New(fd)
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return &poller{fd: fd, bell: bell, sockets: map[int32]*Socket{}}, nil
}

func (p *poller) serve(cadence time.Duration) {
	defer unix.Close(p.fd)
	var (
		events   [batchSize]unix.EpollEvent
		ready    [batchSize]*Socket
		lastRead time.Time
	)
	for {
		count, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&events)), batchSize, 0, 0, 0)
		if errno != 0 {
			count = 0
		}
		// Only this goroutine removes a socket, so no descriptor has been reused since the call.
		p.mu.Lock()
		for i := range count {
			ready[i] = p.sockets[events[i].Fd]
		}
		p.mu.Unlock()
		for i := range count {
			ready[i].attend(events[i].Events)
			ready[i] = nil
		}
		// A lone message on a quiet poller is not worth waking up again for, to see if more have come.
		isBusy := count > 1 || count == 1 && time.Since(lastRead) < quietCadences*cadence
		if count > 0 {
			lastRead = time.Now()
		}
		switch {
		case count == batchSize || count > 0 && cadence == 0:
			runtime.Gosched()
		case isBusy:
			time.Sleep(cadence)
		case p.bell.Arm(p.fd) != nil || p.bell.Wait() != nil:
			return
		}
	}
}

func (p *poller) add(s *Socket, events uint32) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.control(unix.EPOLL_CTL_ADD, s, events)
	if err == nil {
		p.sockets[int32(s.fd)] = s
	}
	return err
}

func (p *poller) remove(s *Socket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sockets, int32(s.fd))
	_ = p.control(unix.EPOLL_CTL_DEL, s, 0)
}

func (p *poller) control(operation int, s *Socket, events uint32) error {
	return unix.EpollCtl(p.fd, operation, s.fd, &unix.EpollEvent{Events: events, Fd: int32(s.fd)})
}
