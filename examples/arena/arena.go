// Package arena is a top-down shooter for 2 to 8 players, each for themselves, in a maze that
// changes every round. A fighter has a blaster, whose bullets travel, and a rail, which hits at
// once and is judged against what the shooter saw.
//
// Its params, with their defaults:
//
//	killsToWin       5     kills that win a round
//	roundSeconds     60    after this long the leader wins the round
//	roundsToWin      2     rounds that win the match
//	minPlayers       2     the warm-up lasts until this many are in
//	pauseSeconds     3     the length of the countdown, and of the pause after a round
//	lagCompensation  true  whether the rail looks back in time
//	fog              true  whether distant fighters behind walls are hidden
//	snapshotHz       30    snapshots a second
//
// Its result is {"winner": PLAYER, "players": {PLAYER: {"rounds", "kills", "deaths"}}}. A match
// that is cut short has no winner. Package internal/model gives the formats that a client needs.
package arena

import (
	"encoding/json"
	"fmt"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/arena/arenabot"
	"github.com/rally/rally/examples/arena/internal/model"
	"github.com/rally/rally/game"
)

// Game is the arena.
var Game = game.Definition{
	Name:          "arena",
	TickRate:      model.TickRate,
	MinSeats:      2,
	MaxSeats:      model.MaxFighters,
	New:           newState,
	ValidateInput: model.ValidateInput,
	Bot:           client.Bot(arenabot.Play),
}

type state struct {
	saved
	params params
	seed   uint64
	// maze follows from seed and Round, so it is not saved.
	maze *model.Maze
}

type saved struct {
	Phase     model.Phase
	TicksLeft int
	Round     int
	Winner    int
	// Champion is the player who won the match, who may leave before it ends.
	Champion string
	// Fighters is indexed by seat, with nil for an empty one.
	Fighters   [model.MaxFighters]*fighter
	Bullets    []bullet
	LastBullet uint16
	// Medkits counts the ticks until each is back.
	Medkits [len(medkitTiles)]int
}

func newState(setup game.Setup) (game.State, error) {
	params, err := parseParams(setup.Params)
	if err != nil {
		return nil, err
	}
	if params.MinPlayers > setup.MaxSeats {
		return nil, fmt.Errorf("minPlayers is %d, but the match has %d seats", params.MinPlayers, setup.MaxSeats)
	}
	return &state{
		saved:  saved{Round: 1, Winner: model.Nobody},
		params: params,
		seed:   setup.Seed,
		maze:   model.NewMaze(setup.Seed, 1),
	}, nil
}

func (s *state) Step(tick game.Tick) {
	for _, change := range tick.Changes() {
		s.applyChange(tick, change)
	}
	s.readSeatNames(tick)
	for _, command := range tick.Commands() {
		s.applyCommand(tick, command)
	}
	// Everyone moves before anyone fires, so that no seat has the edge.
	for _, player := range tick.Players() {
		s.move(tick, s.Fighters[player.Seat], model.DecodeInput(player.Input))
	}
	for _, player := range tick.Players() {
		s.fire(tick, s.Fighters[player.Seat], model.DecodeInput(player.Input), player.Saw)
	}
	s.flyBullets(tick)
	s.handOutMedkits()
	for f := range s.fighters {
		f.endTick(tick.Number())
	}
	s.advancePhase(tick)
	if s.Phase == model.MatchOver {
		tick.SetOpen(false)
	}
}

func (s *state) Save() ([]byte, error) { return json.Marshal(&s.saved) }

func (s *state) Load(save []byte, _ int) error {
	if err := json.Unmarshal(save, &s.saved); err != nil {
		return err
	}
	s.maze = model.NewMaze(s.seed, s.Round)
	return nil
}

func (s *state) SnapshotRate() int { return s.params.SnapshotHz }

// fighters yields the taken seats, in order.
func (s *state) fighters(yield func(*fighter) bool) {
	for _, f := range s.Fighters {
		if f != nil && !yield(f) {
			return
		}
	}
}

func emit(tick game.Tick, to game.Audience, event model.Event) {
	// An Event always encodes, and the limits on text keep it far below game.MaxMessage.
	payload, _ := json.Marshal(event)
	_ = tick.Emit(to, payload)
}
