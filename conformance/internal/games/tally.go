package games

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/rally/rally/game"
)

// tallySize makes a checkpoint take more than one message.
const tallySize = game.MaxMessage + 4000

// Tally is a lockstep game. Each step ends with an event that gives the truth: the tick, the server's
// sum, and how many commands were mixed in.
var Tally = patient(game.Definition{Name: "tally", Lockstep: true, New: func(game.Setup) (game.State, error) {
	return &TallyState{Blob{Size: tallySize}.Data()}, nil
}})

// TallyState is its own save, which begins with the sum.
type TallyState struct{ save []byte }

func (t *TallyState) Sum() uint32 { return binary.BigEndian.Uint32(t.save) }

func (t *TallyState) Mix(number int) { binary.BigEndian.PutUint32(t.save, t.Sum()*31+uint32(number)) }

func (t *TallyState) Step(tick game.Tick) {
	for _, player := range tick.Players() {
		t.Mix(int(player.Seat))
	}
	for _, command := range tick.Commands() {
		t.Mix(int(command.Seat))
		for _, b := range command.Payload {
			t.Mix(int(b))
		}
	}
	t.Mix(tick.Rand().IntN(1000))
	_ = tick.Emit(game.Everyone(), fmt.Append(nil, tick.Number(), t.Sum(), len(tick.Commands())))
}

func (*TallyState) View(game.View) {}

func (t *TallyState) Save() ([]byte, error) { return slices.Clone(t.save), nil }

func (t *TallyState) Load(save []byte, _ int) error {
	if len(save) != tallySize {
		return errors.New("the save has the wrong size")
	}
	t.save = slices.Clone(save)
	return nil
}
