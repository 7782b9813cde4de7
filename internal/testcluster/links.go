//go:build unix

package testcluster

import (
	"cmp"
	"context"
	"net"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// Gigabit is a link's rate, in bytes a second.
const Gigabit = 1e9 / 8

// linkBurst is what a link passes at once after a pause.
const linkBurst = 256 << 10

// Links are the connections between a cluster's nodes, each with a limited rate either way.
type Links struct {
	rate    rate.Limit
	carried atomic.Int64
}

// StartLinked is Start with a proxy before each node's peer port. The kernel's buffers stand for the
// queue before a link.
func StartLinked(t T, options Options, bytesPerSecond float64) (*Cluster, *Links) {
	t.Helper()
	nodes, links := cmp.Or(options.Nodes, 3), &Links{rate: rate.Limit(bytesPerSecond)}
	options.Nodes = -1
	c := Start(t, options)
	for range nodes {
		front := FreeAddress(t)
		listener, err := net.Listen("tcp", front)
		c.must(err)
		t.Cleanup(func() { _ = listener.Close() })
		node := c.Add(NodeOptions{NoWait: true, Args: []string{"--advertise-peer", front}})
		node.proxyUDP(front, node.Peer)
		go links.serve(listener, node.Peer)
	}
	c.WaitFormed()
	return c, links
}

// Carried is the bytes that all links have passed, both ways.
func (l *Links) Carried() int64 { return l.carried.Load() }

func (l *Links) serve(listener net.Listener, back string) {
	for {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		callee, err := net.Dial("tcp", back)
		if err != nil {
			_ = caller.Close()
			continue
		}
		go l.carry(callee, caller)
		go l.carry(caller, callee)
	}
}

func (l *Links) carry(to, from net.Conn) {
	defer to.Close()
	limiter, buffer := rate.NewLimiter(l.rate, linkBurst), make([]byte, linkBurst/2)
	for {
		size, readErr := from.Read(buffer)
		// It fails only for more than the burst.
		_ = limiter.WaitN(context.Background(), size)
		l.carried.Add(int64(size))
		if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
	}
}
