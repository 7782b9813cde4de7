// Package udpsock reads and writes a UDP socket in batches: with recvmmsg and sendmmsg on Linux,
// and a datagram at a time elsewhere.
package udpsock

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

const (
	batchSize = 64
	// kernelBuffer is asked for in each direction. Linux caps it at net.core.rmem_max and wmem_max.
	kernelBuffer = 4 << 20
)

// Peer is the far end of a datagram.
type Peer struct {
	Remote netip.AddrPort
	// Local is the address that the peer sent to, and so expects answers from. It is set only on
	// Linux, for a socket bound to all addresses.
	Local netip.Addr
}

// Packet is one datagram.
type Packet struct {
	Peer Peer
	Data []byte
}

// Options configure a Socket.
type Options struct {
	// MaxSize is the longest datagram of interest. A longer one is read as MaxSize+1 bytes.
	MaxSize int
	// Cadence is the pause between reads while datagrams keep coming, which lets batches form.
	// With zero, every datagram wakes the reader.
	Cadence time.Duration
	// Unsent, if set, is told of datagrams that the kernel refused.
	Unsent func(count int)
	// Sampled, if set, is given samples of the backlog while datagrams come. Only Linux has them.
	Sampled func(Backlog)
}

// Backlog tells how far the reader is behind.
type Backlog struct {
	// Wait is how long a datagram that has just been read had been in the kernel.
	Wait time.Duration
	// Dropped counts the datagrams that the kernel has thrown away since the last sample, as it does
	// when the receive buffer is full.
	Dropped int
}

// device is a socket's system calls.
type device interface {
	// serve reads until the device is closed.
	serve(handle func(time.Time, []Packet))
	// write sends without waiting, and returns how many packets it had to drop.
	write([]Packet) int
	close()
}

// Socket is a UDP socket with a send queue. Its methods are safe for concurrent use.
type Socket struct {
	device  device
	options Options
	waiting atomic.Bool
	mu      sync.Mutex
	queue   *batch
	spare   []*batch
}

type batch struct {
	packets []Packet
	arena   []byte
}

// New takes over a connection, which the caller must not use again.
func New(conn *net.UDPConn, options Options) (*Socket, error) {
	// Smaller buffers only make bursts lossier.
	_ = conn.SetReadBuffer(kernelBuffer)
	_ = conn.SetWriteBuffer(kernelBuffer)
	device, err := newDevice(conn, options)
	if err != nil {
		return nil, err
	}
	return &Socket{device: device, options: options}, nil
}

// Serve hands over each batch, with the time at which it was read, until the socket is closed. The
// packets may be changed, and are valid only during the call. Call it once.
func (s *Socket) Serve(handle func(now time.Time, packets []Packet)) { s.device.serve(handle) }

// Send queues a copy of a datagram of at most MaxSize bytes. A full queue is flushed.
func (s *Socket) Send(to Peer, data []byte) {
	s.mu.Lock()
	if s.queue == nil {
		s.queue = s.takeSpare()
		s.waiting.Store(true)
	}
	queue := s.queue
	start := len(queue.arena)
	queue.arena = append(queue.arena, data...)
	queue.packets = append(queue.packets, Packet{to, queue.arena[start:]})
	full := len(queue.packets) >= batchSize
	s.mu.Unlock()
	if full {
		s.Flush()
	}
}

func (s *Socket) takeSpare() *batch {
	if last := len(s.spare) - 1; last >= 0 {
		spare := s.spare[last]
		s.spare = s.spare[:last]
		return spare
	}
	return &batch{packets: make([]Packet, 0, batchSize), arena: make([]byte, 0, batchSize*s.options.MaxSize)}
}

// Flush sends what is queued. Others may queue and flush meanwhile.
func (s *Socket) Flush() {
	if !s.waiting.Load() {
		return
	}
	s.mu.Lock()
	queue := s.queue
	s.queue = nil
	s.waiting.Store(false)
	s.mu.Unlock()
	if queue == nil {
		return
	}
	if dropped := s.device.write(queue.packets); dropped > 0 && s.options.Unsent != nil {
		s.options.Unsent(dropped)
	}
	queue.packets, queue.arena = queue.packets[:0], queue.arena[:0]
	s.mu.Lock()
	s.spare = append(s.spare, queue)
	s.mu.Unlock()
}

// Close flushes, frees the port and makes Serve return.
func (s *Socket) Close() {
	s.Flush()
	s.device.close()
}
