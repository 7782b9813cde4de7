package proxy

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/lab/netsim"
)

const (
	segmentSize = 1400
	// window bounds the segments on their way. Beyond it the sender is held back.
	window = 256
	// A lost segment comes again after this, plus a round trip, and holds up all behind it.
	retransmitTimeout = 200 * time.Millisecond
	maxRetransmits    = 100
	outagePoll        = 10 * time.Millisecond
)

type segment struct {
	arrival time.Time
	data    []byte
}

func (p *Proxy) serveTCP(targets []string) {
	listener := netutil.LimitListener(p.tcp, MaxClients)
	for turn := 0; ; turn++ {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			wait.Sleep(p.ctx, outagePoll) // Out of descriptors.
			continue
		}
		p.running.Go(func() { p.join(client, targets[turn%len(targets)]) })
	}
}

// join carries both directions until one of them ends.
func (p *Proxy) join(client net.Conn, target string) {
	defer client.Close()
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	p.mu.Lock()
	up, down := netsim.NewPaths(p.seed, p.conditions.profile)
	p.seed++
	p.mu.Unlock()

	var carrying sync.WaitGroup
	carry := func(from, to net.Conn, path *netsim.Path, way direction) {
		segments := make(chan segment, window)
		carrying.Go(func() { p.depart(ctx, from, path, segments) })
		carrying.Go(func() {
			defer cancel()
			p.arrive(ctx, to, way, segments)
		})
	}
	carry(client, server, up, toServer)
	carry(server, client, down, toClient)
	<-ctx.Done()
	client.Close()
	server.Close()
	carrying.Wait()
}

func (p *Proxy) current() conditions {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.conditions
}

func (p *Proxy) depart(ctx context.Context, from net.Conn, path *netsim.Path, segments chan<- segment) {
	defer close(segments)
	buffer := make([]byte, segmentSize)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		path.Profile = p.current().profile
		path.Profile.Queue = time.Hour // TCP waits for a thin link.
		path.Profile.MaxPayload = 0    // Tunnels lower its segment size.
		now, stall := time.Now(), time.Duration(0)
		arrival, survives := path.Transit(now, n)
		for tries := 0; !survives && tries < maxRetransmits; tries++ {
			stall += retransmitTimeout + 2*path.Profile.Delay
			arrival, survives = path.Transit(now, n)
		}
		select {
		case segments <- segment{arrival.Add(stall), bytes.Clone(buffer[:n])}:
		case <-ctx.Done():
			return
		}
	}
}

func (p *Proxy) arrive(ctx context.Context, to net.Conn, way direction, segments <-chan segment) {
	for open := true; open; {
		var next segment
		next, open = <-segments // The end of the stream waits out an outage too.
		wait.Sleep(ctx, time.Until(next.arrival))
		for p.current().down[way] && ctx.Err() == nil {
			wait.Sleep(ctx, outagePoll)
		}
		if _, err := to.Write(next.data); err != nil {
			return
		}
	}
}
