package udpsock

import (
	"net"
	"testing"
	"time"
)

func TestReaderThatFallsBehindLearnsOfTheWaitAndTheDrops(t *testing.T) {
	conn := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	sender, samples, proceed := connect(t, "127.0.0.1", conn.LocalAddr().(*net.UDPAddr).AddrPort().Port()), make(chan Backlog, 100), make(chan struct{})
	socket := must(New(conn, Options{MaxSize: maxSize, Sampled: func(b Backlog) { samples <- b }}))
	defer socket.Close()
	go socket.Serve(func(time.Time, []Packet) { <-proceed })

	must(sender.Write([]byte("the reader stops at this one")))
	if first := <-samples; first.Dropped != 0 {
		t.Errorf("at first the backlog is %+v", first)
	}
	// The kernel doubles the size that it is asked for.
	const size, sent = 32 << 10, 4 * kernelBuffer / (32 << 10)
	for range sent {
		must(sender.Write(make([]byte, size)))
	}
	const stall = 2 * samplePeriod
	time.Sleep(stall)
	close(proceed)
	if got := <-samples; got.Wait < stall || got.Dropped < sent/2 || got.Dropped >= sent {
		t.Errorf("after %d datagrams and a stall of %v, the backlog is %+v", sent, stall, got)
	}
}
