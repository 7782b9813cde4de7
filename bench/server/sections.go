//go:build linux

package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/rally/rally/examples/swarm"
	"github.com/rally/rally/game"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func probe(players, nodes int) setup { return setup{server: "probe", players: players, nodes: nodes} }

// compare prints each setup's cost, and the first one's as a ratio of it.
func (b *bench) compare(title string, setups ...setup) error {
	samples, err := b.measure(setups...)
	if err != nil {
		return err
	}
	table := newTable(title, "server\tµs per player-second\tof a core\tresident MiB\tarrived\tRally's cost over this\t")
	for _, s := range samples {
		name := s.server
		if s.nodes > 0 {
			name = "Rally"
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.1f%%\t%.1f\t%.1f%%\t%.2f\t%s\n",
			name, s.cost(), 100*s.core(), s.resident/mib, 100*s.arrived, samples[0].cost()/s.cost(), s.caveat())
	}
	return table.Flush()
}

func (b *bench) againstFloor() error {
	return b.compare(fmt.Sprintf("%d players on one node, against batched UDP and AES-GCM with no protocol", b.players),
		probe(b.players, 1), setup{server: "floor", players: b.players})
}

func (b *bench) againstPeers() error {
	setups := []setup{probe(200, 1)}
	for _, name := range []string{"floor", "coder/websocket", "kcp-go", "quic-go"} {
		setups = append(setups, setup{server: name, players: 200})
	}
	return b.compare("200 players on one node, against other transports", setups...)
}

func (b *bench) overWebSocket() error {
	return b.compare("200 players on one node over WebSocket, against bare coder/websocket, both with TLS",
		setup{server: "probe", players: 200, nodes: 1, webSocket: true}, setup{server: "coder/websocket", players: 200})
}

// overWebTransport has fewer players than the others, since 200 of its clients fill their core.
func (b *bench) overWebTransport() error {
	return b.compare("100 players on one node over WebTransport, against bare QUIC datagrams",
		setup{server: "probe", players: 100, nodes: 1, webTransport: true}, setup{server: "quic-go", players: 100})
}

func (b *bench) withStandbys() error {
	return b.compare(fmt.Sprintf("%d players on three nodes with standbys, summed", b.players),
		probe(b.players, 3), setup{server: "floor", players: b.players})
}

func (b *bench) byPlayers() error {
	samples, err := b.measure(probe(100, 1), probe(200, 1), probe(500, 1), probe(1000, 1))
	if err != nil {
		return err
	}
	if err := detail("From 100 to 1,000 players on one core", samples); err != nil {
		return err
	}
	// An overloaded node holds backlogs and extra links, which are not the cost of a player.
	samples = slices.DeleteFunc(samples, func(s sample) bool { return s.caveat() != "" })
	if len(samples) < 2 {
		fmt.Println("Too few setups kept pace to tell the memory of a player.")
		return nil
	}
	fewest, most := samples[0], samples[len(samples)-1]
	added := float64(most.players-fewest.players) * kib
	fmt.Printf("Each added player, from %d to %d: %.1f KiB resident, %.1f KiB of live heap and stacks.\n",
		fewest.players, most.players, (most.resident-fewest.resident)/added, (most.liveMemory-fewest.liveMemory)/added)
	return nil
}

func (b *bench) byNodes() error {
	const perNode = 48
	samples, err := b.measure(probe(3*perNode, 3), probe(5*perNode, 5), probe(8*perNode, 8))
	if err != nil {
		return err
	}
	return detail("From 3 to 8 nodes, which share one core", samples)
}

func (b *bench) idle() error {
	samples, err := b.measure(probe(0, 1), probe(0, 3))
	if err != nil {
		return err
	}
	table := newTable("Idle", "nodes\tof a core, each\tresident MiB, each")
	for _, s := range samples {
		fmt.Fprintf(table, "%d\t%.2f%%\t%.1f\n", s.nodes, 100*s.core()/float64(s.nodes), s.resident/mib/float64(s.nodes))
	}
	return table.Flush()
}

// swarm is one match of the game swarm, and then the same with ten times the still entities.
func (b *bench) swarm() error {
	const players, moving, still = game.MaxSeats, 2000, 8000
	world := func(entities int) setup {
		return setup{server: swarm.Game.Name, players: players, nodes: 1, entities: entities}
	}
	samples, err := b.measure(world(moving+still), world(moving+10*still), setup{server: "floor", players: players})
	if err != nil {
		return err
	}
	table := newTable(fmt.Sprintf("One match of %d players, with %d entities moving and 200 in view, at 30 snapshots a second", players, moving),
		"entities\tof a core\tover the floor\tp99 tick\tticks within 4 ms\tKiB a player-second\tclients' core\tarrived\t")
	for _, s := range samples[:2] {
		fmt.Fprintf(table, "%d\t%.1f%%\t%.2f\t%.1f ms\t%.1f%%\t%.1f\t%.0f%%\t%.1f%%\t%s\n", s.entities, 100*s.core(), s.core()/samples[2].core(),
			1000*s.tickP99, 100*s.onTime, s.bytesOut/s.seconds/players/kib, 100*s.clientCore, 100*s.arrived, s.caveat())
	}
	return table.Flush()
}

func detail(title string, samples []sample) error {
	table := newTable(title, "nodes\tplayers\tµs per player-second\tof a core\tp99 lateness\tticks within 4 ms\tpackets per player-second\tallocations a packet\tclients' core\tarrived\t")
	for _, s := range samples {
		fmt.Fprintf(table, "%d\t%d\t%.0f\t%.1f%%\t%.1f ms\t%.2f%%\t%.0f\t%.2f\t%.0f%%\t%.1f%%\t%s\n",
			s.nodes, s.players, s.cost(), 100*s.core(), 1000*s.latenessP99, 100*s.onTime,
			s.packets/s.seconds/float64(s.players), s.allocations/s.packets, 100*s.clientCore, 100*s.arrived, s.caveat())
	}
	return table.Flush()
}

func (s sample) caveat() string {
	if s.fault != nil {
		return "FAILED: " + s.fault.Error()
	}
	// More than all arrives when a backlog is being worked off.
	if math.Abs(s.arrived-1) <= tolerance {
		return ""
	}
	return fmt.Sprintf("not comparable: did not keep pace, with clients on %.0f%% of their core", 100*s.clientCore)
}

func newTable(title, heading string) *tabwriter.Writer {
	fmt.Printf("\n%s\n", title)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	return table
}
