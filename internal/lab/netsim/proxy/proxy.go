// Package proxy puts a simulated network between real sockets. Each client gets a network of its own.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"

	"github.com/rally/rally/internal/lab/netsim"
)

// MaxClients bounds UDP clients, and TCP clients. More are ignored, or wait.
const MaxClients = 8192

// Config says what to stand in front of.
type Config struct {
	// Listen is the address for both UDP and TCP. Empty means free ports on loopback.
	Listen string
	// UDP and TCP are the targets. Either may be empty. Given several, separated by commas, new
	// clients go to each in turn, as with a load balancer.
	UDP, TCP string
	Profile  netsim.Profile
	Seed     uint64
}

// Proxy forwards UDP and TCP. Its methods are safe for concurrent use.
type Proxy struct {
	udp     *net.UDPConn
	tcp     net.Listener
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu         sync.Mutex
	conditions conditions
	seed       uint64
	flows      map[netip.AddrPort]*flow
}

type direction int

const (
	toServer direction = iota
	toClient
)

type conditions struct {
	profile netsim.Profile
	down    [2]bool
}

// Listen starts a proxy.
func Listen(config Config) (*Proxy, error) {
	if config.UDP == "" && config.TCP == "" {
		return nil, errors.New("no target given")
	}
	udpTargets, udpErr := resolve(config.UDP)
	tcpTargets, tcpErr := resolve(config.TCP)
	if err := cmp.Or(config.Profile.Validate(), udpErr, tcpErr); err != nil {
		return nil, err
	}
	p := &Proxy{conditions: conditions{profile: config.Profile}, seed: config.Seed, flows: map[netip.AddrPort]*flow{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	address := cmp.Or(config.Listen, "127.0.0.1:0")
	if len(udpTargets) > 0 {
		conn, err := net.ListenPacket("udp", address)
		if err != nil {
			p.Close()
			return nil, err
		}
		p.udp = conn.(*net.UDPConn)
		p.running.Go(func() { p.serveUDP(udpTargets) })
	}
	if len(tcpTargets) > 0 {
		var err error
		if p.tcp, err = net.Listen("tcp", address); err != nil {
			p.Close()
			return nil, err
		}
		p.running.Go(func() { p.serveTCP(tcpTargets) })
	}
	return p, nil
}

func resolve(list string) (targets []string, err error) {
	if list == "" {
		return nil, nil
	}
	for target := range strings.SplitSeq(list, ",") {
		address, err := net.ResolveUDPAddr("udp", strings.TrimSpace(target))
		if err != nil || address.Port == 0 {
			return nil, fmt.Errorf("target %q is not a HOST:PORT that resolves", target)
		}
		targets = append(targets, address.String())
	}
	return targets, nil
}

// UDPAddr is where UDP clients connect, or empty without a UDP target.
func (p *Proxy) UDPAddr() string {
	if p.udp == nil {
		return ""
	}
	return p.udp.LocalAddr().String()
}

// TCPAddr is where TCP clients connect, or empty without a TCP target.
func (p *Proxy) TCPAddr() string {
	if p.tcp == nil {
		return ""
	}
	return p.tcp.Addr().String()
}

// SetProfile changes every client's network, in both directions.
func (p *Proxy) SetProfile(profile netsim.Profile) {
	p.change(func(c *conditions) { c.profile = profile })
}

// SetDown starts or ends an outage towards the server (up) and towards the clients (down).
// Datagrams are lost meanwhile, and TCP stalls.
func (p *Proxy) SetDown(up, down bool) {
	p.change(func(c *conditions) { c.down = [2]bool{toServer: up, toClient: down} })
}

func (p *Proxy) change(apply func(*conditions)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply(&p.conditions)
	for _, f := range p.flows {
		f.adopt(p.conditions)
	}
}

// Rebind gives every UDP client a new source port and the next target, as when a NAT forgets it.
func (p *Proxy) Rebind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.flows {
		f.close()
	}
	clear(p.flows)
}

// Close stops the proxy, and waits for its goroutines.
func (p *Proxy) Close() {
	p.cancel()
	if p.udp != nil {
		p.udp.Close()
	}
	if p.tcp != nil {
		p.tcp.Close()
	}
	p.Rebind()
	p.running.Wait()
}
