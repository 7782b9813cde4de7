package udpsock

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rally/rally/internal/transport/doorbell"
)

// readBudget is how many datagrams are read before other goroutines get a turn.
const readBudget = 4 * batchSize

// quietCadences without a datagram make a socket quiet.
const quietCadences = 8

// batched is a socket that Go's netpoller does not watch, so that a datagram's arrival wakes nobody
// while the reader is on its cadence.
type batched struct {
	options Options
	format  format
	bell    *doorbell.Bell
	headers sync.Pool
	backlog backlogSampler

	// mu keeps the descriptor from being closed, and reused, under a system call.
	mu sync.RWMutex
	fd int
}

func newDevice(conn *net.UDPConn, options Options) (device, error) {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	d := &batched{options: options, headers: sync.Pool{New: func() any { return new(headers) }}}
	var dupErr error
	err = raw.Control(func(fd uintptr) { d.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(err, dupErr); err != nil {
		return nil, fmt.Errorf("take over the UDP socket: %w", err)
	}
	d.format, err = prepare(d.fd)
	if err == nil {
		d.bell, err = doorbell.New(d.fd)
	}
	if err != nil {
		unix.Close(d.fd)
		return nil, fmt.Errorf("set up the UDP socket: %w", err)
	}
	return d, nil
}

func (d *batched) serve(handle func(time.Time, []Packet)) {
	size := d.options.MaxSize + 1
	h, arena, packets := new(headers), make([]byte, batchSize*size), make([]Packet, batchSize)
	for i := range batchSize {
		h.expect(i, arena[i*size:][:size], d.format)
	}
	var lastRead time.Time
	for sincePause := 0; ; {
		// A lone datagram on a quiet socket is not worth waking up again for, to see if more have come.
		lone := false
		n, errno := d.call(unix.SYS_RECVMMSG, h, 0, batchSize)
		if errno == unix.EBADF {
			return
		}
		for i := range n {
			buffer := arena[i*size:][:size:size]
			packets[i] = Packet{h.sender(i, d.format), buffer[:h.messages[i].length]}
			h.expect(i, buffer, d.format)
		}
		if n > 0 {
			now := time.Now()
			lone, lastRead = n == 1 && now.Sub(lastRead) > quietCadences*d.options.Cadence, now
			d.sampleBacklog(now, n)
			handle(now, packets[:n])
		}
		sincePause += n
		switch {
		case n == batchSize && sincePause < readBudget:
			continue
		case n == batchSize:
			runtime.Gosched()
		case sincePause > 0 && d.options.Cadence > 0 && !lone:
			time.Sleep(d.options.Cadence)
		case !d.wait():
			return
		}
		sincePause = 0
	}
}

func (d *batched) sampleBacklog(now time.Time, read int) {
	if d.options.Sampled == nil || !d.backlog.due(now, read) {
		return
	}
	d.mu.RLock()
	backlog := d.backlog.sample(d.fd, now)
	d.mu.RUnlock()
	d.options.Sampled(backlog)
}

// wait blocks until the socket is readable, and reports false once it is closed.
func (d *batched) wait() bool {
	d.mu.RLock()
	armed := d.fd >= 0 && d.bell.Arm(d.fd) == nil
	d.mu.RUnlock()
	return armed && d.bell.Wait() == nil
}

func (d *batched) write(packets []Packet) (dropped int) {
	h := d.headers.Get().(*headers)
	defer d.headers.Put(h)
	for len(packets) > 0 {
		count := min(len(packets), batchSize)
		for i, packet := range packets[:count] {
			h.address(i, packet, d.format)
		}
		for next := 0; next < count; {
			n, _ := d.call(unix.SYS_SENDMMSG, h, next, count-next)
			if n == 0 { // An error is about the first datagram alone.
				n = 1
				dropped++
			}
			next += n
		}
		packets = packets[count:]
	}
	return dropped
}

func (d *batched) call(trap uintptr, h *headers, first, count int) (int, unix.Errno) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.fd < 0 {
		return 0, unix.EBADF
	}
	return h.call(trap, d.fd, first, count)
}

func (d *batched) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fd >= 0 {
		d.bell.Close()
		unix.Close(d.fd)
		d.fd = -1
	}
}
