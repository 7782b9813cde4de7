package client_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"

	"github.com/rally/rally/game"
)

// walk moves each player by its input, and echoes commands. "flood" makes 1,000 events.
var walk = game.Definition{Name: "walk", MaxSeats: 2, New: func(game.Setup) (game.State, error) { return new(walkState), nil }}

type walkState struct{ Tick, X0, X1 uint32 }

const clockEntity = 9

func (s *walkState) Step(tick game.Tick) {
	s.Tick = uint32(tick.Number())
	for _, p := range tick.Players() {
		if len(p.Input) > 0 {
			*[]*uint32{&s.X0, &s.X1}[p.Seat] += uint32(p.Input[0])
		}
	}
	for _, command := range tick.Commands() {
		_ = tick.Emit(game.Everyone(), command.Payload)
		switch string(command.Payload) {
		case "end":
			tick.End([]byte(`{"done":1}`))
		case "flood":
			for i := range 1000 {
				_ = tick.Emit(game.Everyone(), fmt.Append(nil, i))
			}
		}
	}
}

func (s *walkState) View(view game.View) {
	view.Add(game.Entity{ID: 0, Data: binary.BigEndian.AppendUint32(nil, s.X0)})
	view.Add(game.Entity{ID: 1, Data: binary.BigEndian.AppendUint32(nil, s.X1), VisibleTo: game.Seats(1)})
	view.Add(game.Entity{ID: clockEntity, Data: binary.BigEndian.AppendUint32(nil, s.Tick)})
}

func (s *walkState) Save() ([]byte, error)         { return json.Marshal(s) }
func (s *walkState) Load(save []byte, _ int) error { return json.Unmarshal(save, s) }

// digest is a lockstep game whose state depends on all that a step may read. It emits that state.
var digest = game.Definition{Name: "digest", MaxSeats: 2, Lockstep: true, New: func(game.Setup) (game.State, error) { return new(digestState), nil }}

type digestState struct{ Sum uint32 }

func (s *digestState) Step(tick game.Tick) {
	read := fmt.Append(nil, tick.Number(), tick.Round(), tick.Players(), tick.Changes(), tick.Commands(), tick.Rand().Uint64())
	s.Sum = crc32.Update(s.Sum, crc32.IEEETable, read)
	if len(tick.Commands()) > 0 {
		tick.NextRound()
	}
	_ = tick.Emit(game.Everyone(), binary.BigEndian.AppendUint32(nil, s.Sum))
}

func (*digestState) View(game.View)                  {}
func (s *digestState) Save() ([]byte, error)         { return json.Marshal(s) }
func (s *digestState) Load(save []byte, _ int) error { return json.Unmarshal(save, s) }
