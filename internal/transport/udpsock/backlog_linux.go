package udpsock

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The backlog is sampled every samplePackets datagrams, so that a busy socket's samples stand for its
// datagrams, and at the first read after samplePeriod.
const (
	samplePackets = 2 * batchSize
	samplePeriod  = 100 * time.Millisecond
)

// backlogSampler belongs to the goroutine that reads the socket.
type backlogSampler struct {
	packets int
	at      time.Time
	// drops is the kernel's count at the last sample. It wraps around.
	drops uint32
}

// due notes a read, and reports whether a sample should follow it.
func (s *backlogSampler) due(now time.Time, packets int) bool {
	s.packets += packets
	return s.packets >= samplePackets || now.Sub(s.at) >= samplePeriod
}

// sample asks the kernel when the last datagram read had arrived, which costs less than a time stamp
// with each. What the kernel does not tell is left at zero.
func (s *backlogSampler) sample(fd int, now time.Time) (backlog Backlog) {
	s.packets, s.at = 0, now
	var arrived unix.Timespec
	if _, _, errno := unix.RawSyscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCGSTAMPNS, uintptr(unsafe.Pointer(&arrived))); errno == 0 {
		backlog.Wait = max(now.Sub(time.Unix(arrived.Unix())), 0)
	}
	var memory [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(memory))
	_, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO, uintptr(unsafe.Pointer(&memory)), uintptr(unsafe.Pointer(&size)), 0)
	if errno == 0 {
		backlog.Dropped, s.drops = int(memory[unix.SK_MEMINFO_DROPS]-s.drops), memory[unix.SK_MEMINFO_DROPS]
	}
	return backlog
}
