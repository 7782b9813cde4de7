// Package probe is a game for testing a cluster. It costs next to nothing to run, so what
// `rally load` measures with it is Rally.
//
// An input is any 8 bytes. The view is one entity of 100 bytes that change on every tick: the tick
// as a little-endian uint64, then noise that depends on every input so far. Each command goes back
// to everyone, unchanged, as an event. A match runs until it is ended, and its result is
// {"commands": {"PLAYER": count}}. The param snapshotHz sets the snapshot rate.
package probe

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
)

// InputSize is the length of an input, in bytes.
const InputSize = 8

const (
	tickRate = 60
	viewSize = 100
)

// Game is the probe.
var Game = game.Definition{
	Name:     "probe",
	TickRate: tickRate,
	MaxSeats: 100,
	New:      newState,
	Bot:      client.Bot(play),
	ValidateInput: func(input []byte) error {
		if len(input) != InputSize {
			return fmt.Errorf("a probe input is %d bytes, not %d", InputSize, len(input))
		}
		return nil
	},
}

type state struct {
	saved
	snapshotRate int
	view         [viewSize]byte
}

type saved struct {
	Tick    uint64
	Digest  uint64
	Players []tally
	// Holders gives each seat's index in Players, which outlives the seat.
	Holders []int
}

type tally struct {
	ID       string
	Commands uint64
}

func newState(setup game.Setup) (game.State, error) {
	var params struct {
		SnapshotHz int `json:"snapshotHz"`
	}
	if err := json.Unmarshal(setup.Params, &params); err != nil {
		return nil, fmt.Errorf("snapshotHz must be a whole number: %w", err)
	}
	if params.SnapshotHz < 0 || params.SnapshotHz > tickRate {
		return nil, fmt.Errorf("snapshotHz must be from 1 to %d, not %d", tickRate, params.SnapshotHz)
	}
	return &state{snapshotRate: params.SnapshotHz, saved: saved{Holders: make([]int, setup.MaxSeats)}}, nil
}

func (s *state) Step(tick game.Tick) {
	s.Tick = tick.Number()
	for _, change := range tick.Changes() {
		if change.Kind == game.Joined {
			s.Holders[change.Seat] = s.tallyOf(change.PlayerID)
		}
	}
	for _, player := range tick.Players() {
		if len(player.Input) == InputSize {
			s.Digest = mix(s.Digest ^ binary.LittleEndian.Uint64(player.Input))
		}
	}
	for _, command := range tick.Commands() {
		s.Players[s.Holders[command.Seat]].Commands++
		_ = tick.Emit(game.Everyone(), command.Payload) // commands and events have the same limit
	}
}

func (s *state) tallyOf(playerID string) int {
	if i := slices.IndexFunc(s.Players, func(t tally) bool { return t.ID == playerID }); i >= 0 {
		return i
	}
	s.Players = append(s.Players, tally{ID: playerID})
	return len(s.Players) - 1
}

func (s *state) View(view game.View) {
	binary.LittleEndian.PutUint64(s.view[:], s.Tick)
	noise := s.Digest + s.Tick
	for end := viewSize; end > 8; end -= 8 {
		noise = mix(noise)
		binary.LittleEndian.PutUint64(s.view[max(end-8, 8):], noise)
	}
	view.Add(game.Entity{ID: 1, Data: s.view[:]})
}

func (s *state) Save() ([]byte, error) { return json.Marshal(&s.saved) }

func (s *state) Load(save []byte, _ int) error { return json.Unmarshal(save, &s.saved) }

func (s *state) SnapshotRate() int { return s.snapshotRate }

func (s *state) Result() json.RawMessage {
	commands := make(map[string]uint64, len(s.Players))
	for _, player := range s.Players {
		commands[player.ID] = player.Commands
	}
	result, _ := json.Marshal(map[string]map[string]uint64{"commands": commands}) // strings and numbers always encode
	return result
}

// mix is one round of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
