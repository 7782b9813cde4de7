package session

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/session/sessiontest"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/netcode/reliable"
)

var (
	seeds     = flag.Uint64("seeds", 300, "how many seeds the channel's property test runs")
	firstSeed = flag.Uint64("seed", 1, "the first of them")
)

// Whatever the network, the resumes and the crashes do, each side gets what the other sent once
// and in order, and the app is never handed an event that a failover takes back.
func TestChannelDeliversOnceAndInOrder(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { newStorm(t, seed).play() }) {
			t.Fatalf("to run it again: go test ./actors/internal/session -run OnceAndInOrder -seed %d -seeds 1", seed)
		}
	}
}

type storm struct {
	*world
	random   *rand.Rand
	player   *sessiontest.Player
	current  *wire
	commands [][]byte
}

func newStorm(t *testing.T, seed uint64) *storm {
	s := &storm{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)), player: &sessiontest.Player{Session: 7}}
	s.seed, s.match.lag, s.match.commandDelay = seed<<20, s.random.Uint64N(8), s.random.Uint64N(7)
	s.reconnect()
	return s
}

func (s *storm) play() {
	for range 240 {
		s.talk()
		s.fault()
		s.run(tickPeriod)
		s.watch()
	}

	// Once the network heals, the link in hand must do, unless the server has closed it.
	s.profile = netsim.Profile{Delay: 10 * ms}
	for _, path := range []*netsim.Path{s.current.up, s.current.down} {
		path.Profile, path.Down = s.profile, false
	}
	if !s.match.Running() {
		s.match.run()
	}
	s.run(tickPeriod)
	var events [][]byte
	for tick := range s.match.tick() + 1 {
		events = append(events, s.match.events[tick]...)
	}
	s.until("delivery", func() bool {
		if s.current.server.Done() {
			s.reconnect()
		}
		return s.player.Pending() == 0 && len(s.player.Events) >= len(events)
	})
	if !slices.EqualFunc(s.match.state.Commands, s.commands, bytes.Equal) {
		s.t.Errorf("the match's %d commands are not the %d sent", len(s.match.state.Commands), len(s.commands))
	}
	if !slices.EqualFunc(s.player.Events, events, bytes.Equal) {
		s.t.Errorf("the app's %d events are not the %d committed", len(s.player.Events), len(events))
	}
	if slices.Contains(s.player.Story, "resync") {
		s.t.Error("the app was told of a gap")
	}
	s.wantDrops(dropMessageWindow, 0)
	s.wantDrops(dropBadMessage, 0)
}

func (s *storm) talk() {
	for range s.count() {
		s.commands = append(s.commands, s.payload())
		s.player.Send(s.commands[len(s.commands)-1])
	}
	// Events are only for a player who has joined.
	for range s.count() * s.match.state.Changes[game.Joined] {
		s.match.emit(s.payload())
	}
}

func (s *storm) count() int {
	if s.random.IntN(1500) == 0 {
		return reliable.WindowMessages + 50
	}
	return s.random.IntN(4) / 3
}

func (s *storm) payload() []byte {
	size := s.random.IntN(80)
	if roll := s.random.IntN(400); roll == 0 {
		size = s.random.IntN(game.MaxMessage - 8)
	} else if roll < 10 {
		size = s.random.IntN(3 * reliable.FragmentSize)
	}
	word := binary.BigEndian.AppendUint64(nil, s.random.Uint64())
	return append(word, bytes.Repeat(word[1:], size/7)...)
}

func (s *storm) fault() {
	switch s.random.IntN(250) {
	case 0:
		s.reconnect() // beside a link that still works
	case 1:
		s.current.cut()
		s.reconnect()
	case 2:
		s.current.up.Down = !s.current.up.Down
	case 3:
		s.current.down.Down = !s.current.down.Down
	case 4:
		s.current.server.Lost()
	case 5:
		s.match.loseChannel()
	case 6:
		// A standby may have ticks that it has yet to confirm.
		committed := s.match.log.Committed()
		s.match.failOver(committed + s.random.Uint64N(s.match.tick()-committed+1))
	case 7:
		s.must(s.match.Recover())
	case 8:
		s.match.Suspend(s.now)
	case 9:
		_, _, err := s.match.Freeze()
		s.must(err)
	}
	if !s.match.Running() && s.random.IntN(15) == 0 {
		s.match.run()
	}
}

func (s *storm) watch() {
	if client := s.current.client; client.Goodbye != nil || s.now-client.Heard() > 500*ms {
		s.reconnect()
	}
}

func (s *storm) reconnect() {
	if s.now < 240*tickPeriod {
		s.profile = netsim.Profile{
			Delay: time.Duration(s.random.IntN(80)) * ms, Jitter: time.Duration(s.random.IntN(30)) * ms,
			Loss: s.random.Float64() * 0.35, Burst: s.random.Float64() * 4,
			Duplicate: s.random.Float64() * 0.2, Reorder: s.random.Float64() * 0.2,
			Rate: []int{0, 0, 20_000, 200_000}[s.random.IntN(4)],
		}
	}
	s.current = s.open(s.player)
}
