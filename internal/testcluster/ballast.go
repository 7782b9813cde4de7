//go:build unix

package testcluster

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/rally/rally/game"
)

// Ballast makes a game's saves large.
type Ballast struct {
	// Size is how many bytes of noise follow the game's own save, which shifts them as its length
	// changes. One of them changes in each tick.
	Size int
	// Churn makes every byte of one save differ from those of the last.
	Churn bool
}

// On returns the game with the ballast. Its state must be a game.Reporter.
func (b Ballast) On(def game.Definition) game.Definition {
	newState := def.New
	def.New = func(setup game.Setup) (game.State, error) {
		state, err := newState(setup)
		return &laden{State: state, Ballast: b}, err
	}
	return def
}

type laden struct {
	game.State
	Ballast
	tick uint64
	// noise is nil until it is needed, so that a state which is about to be loaded makes none.
	noise []byte
}

func (l *laden) cargo() []byte {
	if l.noise == nil {
		l.noise = make([]byte, l.Size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(l.noise)
	}
	return l.noise
}

func (l *laden) Step(tick game.Tick) {
	l.tick = tick.Number()
	l.cargo()[l.tick*7919%uint64(l.Size)]++
	l.State.Step(tick)
}

func (l *laden) Save() ([]byte, error) {
	own, err := l.State.Save()
	save := slices.Concat(binary.BigEndian.AppendUint64(nil, l.tick), own, l.cargo())
	l.scramble(save[len(save)-l.Size:])
	return save, err
}

func (l *laden) Load(save []byte, version int) error {
	end := len(save) - l.Size
	if end < 8 {
		return errors.New("the save has no ballast")
	}
	l.tick, l.noise = binary.BigEndian.Uint64(save), slices.Clone(save[end:])
	l.scramble(l.noise)
	return l.State.Load(save[8:end], version)
}

// scramble undoes itself.
func (l *laden) scramble(noise []byte) {
	for mask := l.tick * 0x9e3779b97f4a7c15; l.Churn && len(noise) >= 8; noise = noise[8:] {
		binary.LittleEndian.PutUint64(noise, binary.LittleEndian.Uint64(noise)^mask)
	}
}

func (l *laden) Result() json.RawMessage { return l.State.(game.Reporter).Result() }
