// Command deltas measures the bytes that a changed entity takes in a snapshot, beside Colyseus's schema.
//
// 200 entities are in view, and all change for each of 30 snapshots a second. The round trip is 100 ms,
// so a snapshot is acknowledged three snapshots later. Only the snapshots' bodies are counted.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"text/tabwriter"

	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim/schema"
	"github.com/rally/rally/internal/sim/view"
	"github.com/rally/rally/internal/testcluster"
)

const (
	entities, snapshots, ackDelay = 200, 300, 3
	// warmUp leaves out the snapshots that bring the entities for the first time.
	warmUp   = 2 * ackDelay
	maxMove  = 50
	measured = entities * (snapshots - warmUp)
)

// Unit has the same eight fields as that of colyseus.mjs.
type Unit struct {
	X, Y, Heading, Health, Gold uint16
	Kind, Team, Level           uint8
}

var (
	types = typed.NewSchema()
	units = typed.NewEntity[Unit](types)
)

// track has each entity's position in each snapshot.
type track [snapshots][entities][2]uint16

// walk gives each entity a new course every so many snapshots.
func walk(turnEvery int) *track {
	random, positions := rand.New(rand.NewPCG(1, 1)), new(track)
	for id := range entities {
		for axis := range 2 {
			at, speed := 16000+random.IntN(32000), 0
			for n := range snapshots {
				if n%turnEvery == 0 {
					speed = random.IntN(2*maxMove+1) - maxMove
				}
				at += speed
				positions[n][id][axis] = uint16(at)
			}
		}
	}
	return positions
}

// rally streams the views that show makes to a decoder, which checks each hash. It returns the bytes for an entity.
func rally(format snapshot.Format, described *schema.Schema, show func(v game.View, n, id int)) float64 {
	var (
		builder view.Builder
		decoder snapshot.Decoder
		encoder = snapshot.Encoder{Format: format}
		total   int
	)
	builder.SetSchema(described)
	for n := range snapshots {
		builder.Begin(uint64(2 * (n + 1)))
		for id := range entities {
			show(&builder, n, id)
		}
		v, err := builder.Build()
		must(err)
		header, body := encoder.Encode(nil, v, snapshot.Viewer{}, snapshot.Limits{})
		must(decoder.Apply(header, body))
		if header.Partial || len(decoder.Entities()) != entities {
			log.Fatalf("snapshot %d left something out", n)
		}
		if n >= warmUp {
			total += len(body)
		}
		if n >= ackDelay {
			encoder.Ack(snapshot.StampOf(v.Tick-2*ackDelay, 0))
		}
	}
	return float64(total) / measured
}

// colyseus runs colyseus.mjs on the same positions.
func colyseus(folder string, positions *track) float64 {
	input, err := json.Marshal(positions)
	must(err)
	command := exec.Command("node", "colyseus.mjs")
	command.Dir, command.Stdin, command.Stderr = folder, bytes.NewReader(input), os.Stderr
	output, err := command.Output()
	var sizes [snapshots]int
	must(errors.Join(err, json.Unmarshal(output, &sizes)))
	total := 0
	for _, size := range sizes[warmUp:] {
		total += size
	}
	return float64(total) / measured
}

func measureTyped(table *tabwriter.Writer) {
	root, err := testcluster.Root()
	must(err)
	install := exec.Command("npm", "ci", "--no-audit", "--no-fund")
	install.Dir, install.Stderr = filepath.Join(root, "bench", "deltas"), os.Stderr
	must(install.Run())
	encoded, err := types.Describe()
	must(err)
	described, err := schema.Parse(encoded)
	must(err)

	fmt.Fprintln(table, "A moved typed entity (target 4)\tRally\tWithout deltas\t@colyseus/schema")
	for _, turnEvery := range []int{1, 60} {
		positions := walk(turnEvery)
		show := func(v game.View, n, id int) {
			at := positions[n][id]
			units.Add(v, uint32(id), &Unit{X: at[0], Y: at[1], Health: 100, Kind: uint8(id % 4)})
		}
		fmt.Fprintf(table, "a new course every %d snapshots\t%.2f\t%.2f\t%.2f\n", turnEvery,
			rally(snapshot.Delta, described, show), rally(snapshot.Whole, described, show), colyseus(install.Dir, positions))
	}
}

func measureBytes(table *tabwriter.Writer) {
	fmt.Fprintln(table, "\nTwo bytes changed (target 5)\tof 16 bytes\tof 100\tof 1,000")
	for _, pattern := range []struct {
		name string
		// places picks the two bytes. own is the same for an entity in every snapshot, and fresh is not.
		places func(length int, own, fresh *rand.Rand) (int, int)
	}{
		{"the same two in every entity", func(length int, _, _ *rand.Rand) (int, int) { return length / 4, length - 2 }},
		{"side by side, at each entity's own place", func(length int, own, _ *rand.Rand) (int, int) {
			at := own.IntN(length - 1)
			return at, at + 1
		}},
		{"apart, at each entity's own places", func(length int, own, _ *rand.Rand) (int, int) {
			return own.IntN(length / 2), length/2 + own.IntN(length/2)
		}},
		{"at new places in every snapshot", func(length int, _, fresh *rand.Rand) (int, int) {
			return fresh.IntN(length / 2), length/2 + fresh.IntN(length/2)
		}},
	} {
		fmt.Fprint(table, pattern.name)
		for _, length := range []int{16, 100, 1000} {
			all, fresh := make([]byte, entities*length), rand.New(rand.NewPCG(2, 2))
			fmt.Fprintf(table, "\t%.2f", rally(snapshot.Delta, nil, func(v game.View, _, id int) {
				data := all[id*length:][:length]
				first, second := pattern.places(length, rand.New(rand.NewPCG(uint64(id), 3)), fresh)
				data[first] += byte(1 + fresh.IntN(255))
				data[second] += byte(1 + fresh.IntN(255))
				v.Add(game.Entity{ID: uint32(id), Data: data})
			}))
		}
		fmt.Fprintln(table)
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	measureTyped(table)
	measureBytes(table)
	must(table.Flush())
}
