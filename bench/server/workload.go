//go:build linux

package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/testcluster"
)

const (
	inputSize = 8
	// A state opens with the number of inputs that came from its receiver.
	stateSize = 100
	cadence   = time.Millisecond
)

// messenger is one end of a transport that keeps messages whole.
type messenger interface {
	Write(message []byte) (int, error)
	Read(buffer []byte) (int, error)
	Close() error
}

// transport carries the workload without Rally.
type transport struct {
	// serve runs until the process is killed.
	serve func(address string) error
	dial  func(address string, player int) (messenger, error)
}

var transports = map[string]transport{
	"floor":           {serveFloor, dialFloor},
	"coder/websocket": {serveWebSocket, dialWebSocket},
	"kcp-go":          {serveKCP, dialKCP},
	"quic-go":         {serveQUIC, dialQUIC},
}

func serve(name, address string) error {
	chosen, known := transports[name]
	if !known {
		return fmt.Errorf("no transport is called %q", name)
	}
	return chosen.serve(address)
}

// schedule spreads groups evenly over the tick period, as Rally does with matches.
type schedule struct {
	began time.Time
	slot  int64
}

const slots = 16

// due calls each group whose turn has come. After a stall it makes up for one tick at most.
func (s *schedule) due(groups int, turn func(group int)) {
	if s.began.IsZero() {
		s.began = time.Now()
	}
	now := int64(time.Since(s.began) * slots * tickRate / time.Second)
	for s.slot = max(s.slot, now-slots); s.slot < now; s.slot++ {
		for group := int(s.slot % slots); group < groups; group += slots {
			turn(group)
		}
	}
}

// hub is the server of a transport that gives each client a connection.
type hub struct {
	mu      sync.Mutex
	players []*hubPlayer
}

type hubPlayer struct {
	messenger
	inputs atomic.Uint64
}

func startHub() *hub {
	h := &hub{}
	go func() {
		var turns schedule
		state := make([]byte, stateSize)
		for ; ; time.Sleep(cadence) {
			h.mu.Lock()
			players := h.players
			h.mu.Unlock()
			turns.due(len(players)/matchSize, func(match int) {
				for _, player := range players[match*matchSize:][:matchSize] {
					binary.LittleEndian.PutUint64(state, player.inputs.Load())
					_, _ = player.Write(state) // What fails shows as not having arrived.
				}
			})
		}
	}()
	return h
}

func (h *hub) host(conn messenger) {
	player := &hubPlayer{messenger: conn}
	h.mu.Lock()
	h.players = append(h.players, player)
	h.mu.Unlock()
	for input := make([]byte, 2*inputSize); ; player.inputs.Add(1) {
		if _, err := conn.Read(input); err != nil {
			return
		}
	}
}

// clients plays the workload, and counts what gets through.
type clients struct {
	conns          []messenger
	inputs, states atomic.Uint64
}

func (c *clients) receive(conn messenger) {
	state, counted := make([]byte, 2*stateSize), uint64(0)
	for {
		if _, err := conn.Read(state); err != nil {
			return
		}
		c.states.Add(1)
		if inputs := binary.LittleEndian.Uint64(state); inputs > counted {
			c.inputs.Add(inputs - counted)
			counted = inputs
		}
	}
}

func (c *clients) send(stopped *atomic.Bool) {
	var turns schedule
	for input := make([]byte, inputSize); !stopped.Load(); time.Sleep(cadence) {
		turns.due(len(c.conns), func(player int) { _, _ = c.conns[player].Write(input) })
	}
}

func (b *bench) measureTransport(t testcluster.T, s setup) sample {
	self, err := os.Executable()
	check(t, err)
	address := testcluster.FreeAddress(t)
	command := exec.Command(self, "serve", s.server, address)
	command.Env, command.Stderr = append(os.Environ(), oneProc), os.Stderr
	listening, err := command.StdoutPipe()
	check(t, err)
	server, err := child.Start(command)
	check(t, err)
	t.Cleanup(server.Stop)
	_, err = listening.Read(make([]byte, 1))
	check(t, err)
	check(t, pin(server.Pid, b.serverCore))

	c := &clients{}
	for player := range s.players {
		conn, err := transports[s.server].dial(address, player)
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		c.conns = append(c.conns, conn)
		go c.receive(conn)
	}
	var stopped atomic.Bool
	defer stopped.Store(true)
	go c.send(&stopped)

	time.Sleep(warmUp)
	inputs, states := c.inputs.Load(), c.states.Load()
	result := b.window(s, server.Pid)
	result.arrived = float64(min(c.inputs.Load()-inputs, c.states.Load()-states)) / (result.seconds * tickRate * float64(s.players))
	return result
}

// announce tells the benchmark that this server is listening.
func announce() { fmt.Println() }
