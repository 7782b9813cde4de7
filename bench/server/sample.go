//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rally/rally/internal/testcluster"
)

const (
	matchSize = 4
	tickRate  = 60
	warmUp    = 2 * time.Second
	// tolerance is the share of messages that may be missing from a figure that counts.
	tolerance = 0.02
)

type bench struct {
	options
	serverCore int
	samples    map[setup]sample
}

// setup is one thing to measure. Sections that need the same one share its sample.
type setup struct {
	// server is the name of one of Rally's games, or of another transport.
	server         string
	players, nodes int
	// entities is for swarm.
	entities int
	// binary replaces the current build of Rally.
	binary string
	// These have the players use that transport in place of UDP. WebSockets have TLS.
	webTransport, webSocket bool
}

// sample is a measurement of all of a setup's server processes together.
type sample struct {
	setup
	seconds  float64
	cpu      time.Duration
	resident float64
	// arrived is the share of inputs or of states that arrived, whichever is less. With Rally,
	// an input that is late for its tick has not arrived.
	arrived float64
	// clientCore is the share of their core that the clients used.
	clientCore float64

	// The rest is for Rally alone. A fault is a bot that failed, or a broken promise.
	fault                                      error
	liveMemory, allocations, packets, bytesOut float64
	// onTime is the share of ticks that began within 4 ms.
	onTime, latenessP99, tickP99 float64
}

// window measures processes while the benchmark's duration passes.
func (b *bench) window(s setup, pids ...int) sample {
	before, clientsBefore := usageOf(pids...), usageOf(os.Getpid())
	time.Sleep(b.duration)
	after, clientsAfter := usageOf(pids...), usageOf(os.Getpid())
	seconds := after.at.Sub(before.at).Seconds()
	return sample{
		setup: s, seconds: seconds, cpu: after.cpu - before.cpu, resident: after.resident,
		clientCore: (clientsAfter.cpu - clientsBefore.cpu).Seconds() / seconds,
	}
}

// core is the share of one core that the servers used.
func (s sample) core() float64 { return s.cpu.Seconds() / s.seconds }

// cost is in microseconds of CPU for a player-second.
func (s sample) cost() float64 { return s.core() * 1e6 / float64(s.players) }

// measure takes turns among the setups, so that a drift of the machine touches them alike.
func (b *bench) measure(setups ...setup) ([]sample, error) {
	taken := map[setup][]sample{}
	for range b.runs {
		for _, s := range setups {
			if _, known := b.samples[s]; known {
				continue
			}
			take := b.measureRally
			if _, other := transports[s.server]; other {
				take = b.measureTransport
			}
			if err := testcluster.Run(func(t testcluster.T) { taken[s] = append(taken[s], take(t, s)) }); err != nil {
				return nil, fmt.Errorf("%s with %d players: %w", s.server, s.players, err)
			}
		}
	}
	var medians []sample
	for _, s := range setups {
		if runs := taken[s]; runs != nil {
			slices.SortFunc(runs, func(a, b sample) int { return cmp.Compare(a.core(), b.core()) })
			b.samples[s] = runs[len(runs)/2]
		}
		medians = append(medians, b.samples[s])
	}
	return medians, nil
}

func check(t testcluster.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
