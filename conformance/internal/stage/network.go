//go:build unix

package stage

import (
	"math/rand/v2"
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

// Network is the simulator, on one port for both UDP and TCP.
type Network struct {
	*proxy.Proxy
	address string
}

func newNetwork(t testcluster.T, address, udp, tcp string) *Network {
	simulator, err := proxy.Listen(proxy.Config{Listen: address, UDP: udp, TCP: tcp, Profile: Clean, Seed: rand.Uint64()})
	if err != nil {
		t.Fatalf("start the network simulator: %v", err)
	}
	t.Cleanup(simulator.Close)
	return &Network{simulator, address}
}

// NewNetwork makes another way to the node that scenes share. That node has no other to send a client to, so a client
// whose token names only such networks stays on them.
func (s *Scene) NewNetwork() *Network {
	node := s.Cluster.Nodes[0]
	return newNetwork(s, testcluster.FreeAddress(s), node.UDP, node.WS)
}

// URL is that of the lobby behind the network.
func (n *Network) URL() string { return "http://" + n.address }

// Via gives a token other endpoints. They are not sealed, so it stays genuine.
func (s *Scene) Via(text string, networks ...*Network) string {
	seat, err := token.Parse(text)
	s.Must(err)
	seat.Endpoints = nil
	for _, network := range networks {
		seat.Endpoints = append(seat.Endpoints, token.Endpoint{UDP: network.address, WS: "ws://" + network.address})
	}
	return seat.Text()
}
