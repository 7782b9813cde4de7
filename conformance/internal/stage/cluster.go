//go:build unix

package stage

import (
	"fmt"
	"strings"

	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/testcluster"
)

// tuning leaves links and failover as they are by default. A busy machine must not refuse matches,
// and a full or parked match must be quick to come by.
const tuning = `
tuning:
  match: {maxSpectators: 1}
  cluster: {maxCPU: 1000, maxLateness: 1h, parking: {after: 200ms}}
`

// Cluster is nodes that each advertise a Network in place of their own addresses.
type Cluster struct {
	*testcluster.Cluster
	// Fronts has those networks, by the names of their nodes.
	Fronts map[string]*Network
}

// startCluster opens each queue to guests, for two players of echo.
func startCluster(t testcluster.T, nodes int, queues []string) *Cluster {
	config := tuning
	if len(queues) > 0 {
		config += fmt.Sprintf("lobby: {guests: true, queues: [%s]}\nqueues:\n", strings.Join(queues, ", "))
	}
	for _, queue := range queues {
		config += fmt.Sprintf("  %s: {game: echo, teams: 2, teamSize: 1, timeout: 1h}\n", queue)
	}
	c := &Cluster{testcluster.Start(t, testcluster.Options{Nodes: -1, Config: config}), map[string]*Network{}}
	for range nodes {
		front := testcluster.FreeAddress(t)
		node := c.Add(testcluster.NodeOptions{NoWait: true, Args: []string{"--public-udp", front, "--public-ws", "ws://" + front}})
		c.Fronts[node.Name] = newNetwork(t, front, node.UDP, node.WS)
	}
	c.WaitFormed()
	return c
}

// Control is the control API, on a node that is running.
func (c *Cluster) Control() *apiclient.Client { return apiclient.Over(c.HTTP, c.API()) }
