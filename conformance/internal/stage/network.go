//go:build unix

package stage

import (
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/lab/netsim/proxy"
	"github.com/rally/rally/internal/testcluster"
)

// The networks that scenarios use. Each is Clean until it is changed.
var (
	Clean = netsim.Profile{Delay: 5 * time.Millisecond}
	Lossy = netsim.Profile{Delay: 10 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.1, Burst: 2, Duplicate: 0.05, Reorder: 0.05}
)

// Network is the simulator, before a UDP and a TCP address.
type Network struct{ *proxy.Proxy }

// newNetwork listens on any free ports if address is empty.
func newNetwork(t testcluster.T, address, udp, tcp string) *Network {
	config := proxy.Config{Listen: address, UDP: udp, TCP: tcp, Profile: Clean, Seed: rand.Uint64()}
	var simulator *proxy.Proxy
	var err error
	// A process that another scene is starting may briefly hold the socket that found the address free.
	testcluster.Eventually(t, "a port for the network simulator", func() bool {
		simulator, err = proxy.Listen(config)
		return !errors.Is(err, syscall.EADDRINUSE)
	})
	if err != nil {
		t.Fatalf("start the network simulator: %v", err)
	}
	t.Cleanup(simulator.Close)
	return &Network{simulator}
}

// NewNetwork makes another way to the node that scenes share. That node has no other to send a client to, so a client
// whose token names only such networks stays on them.
func (s *Scene) NewNetwork() *Network {
	node := s.Cluster.Nodes[0]
	return newNetwork(s, "", node.UDP, node.WS)
}

// URL is that of the lobby behind the network.
func (n *Network) URL() string { return "http://" + n.TCPAddr() }

// Via gives a token other endpoints. They are not sealed, so it stays genuine.
func (s *Scene) Via(text string, networks ...*Network) string {
	seat, err := token.Parse(text)
	s.Must(err)
	seat.Endpoints = nil
	for _, network := range networks {
		seat.Endpoints = append(seat.Endpoints, token.Endpoint{UDP: network.UDPAddr(), WS: "ws://" + network.TCPAddr()})
	}
	return seat.Text()
}
