package relay

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// resolveInterval is short because a name may follow a pod to its next address.
	resolveInterval = 2 * time.Second
	// maxNames bounds the cache, which starts afresh when it is full.
	maxNames = 4096
)

// Resolver turns nodes' HOST:PORT into addresses without waiting for DNS. The zero value is ready.
type Resolver struct {
	mu    sync.Mutex
	names map[string]*name
}

type name struct {
	address netip.AddrPort
	asked   time.Time
	// first is closed when the first look-up has ended.
	first chan struct{}
}

// Cached gives the last known address, and looks the name up in the background if that is stale.
func (r *Resolver) Cached(now time.Time, hostPort string) (netip.AddrPort, bool) {
	address, _ := r.find(now, hostPort)
	return address, address.IsValid()
}

// Resolve is like Cached, but waits for a name's first look-up.
func (r *Resolver) Resolve(ctx context.Context, hostPort string) (netip.AddrPort, bool) {
	_, first := r.find(time.Now(), hostPort)
	select {
	case <-first:
	case <-ctx.Done():
	}
	return r.Cached(time.Now(), hostPort)
}

func (r *Resolver) find(now time.Time, hostPort string) (netip.AddrPort, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := r.names[hostPort]
	if entry == nil {
		if r.names == nil || len(r.names) >= maxNames {
			r.names = map[string]*name{}
		}
		entry = &name{first: make(chan struct{})}
		entry.address, _ = netip.ParseAddrPort(hostPort)
		r.names[hostPort] = entry
		if entry.address.IsValid() {
			close(entry.first)
		} else {
			entry.asked = now
			go func() {
				r.lookUp(hostPort, entry)
				close(entry.first)
			}()
		}
	} else if !entry.asked.IsZero() && now.Sub(entry.asked) > resolveInterval {
		entry.asked = now
		go r.lookUp(hostPort, entry)
	}
	return entry.address, entry.first
}

func (r *Resolver) lookUp(hostPort string, entry *name) {
	found, err := net.ResolveUDPAddr("udp", hostPort)
	if err != nil {
		return // The last address is the best guess.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	entry.address = netip.AddrPortFrom(found.AddrPort().Addr().Unmap(), found.AddrPort().Port())
}
