package replay

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const (
	matchID  = "m-1"
	lastTick = 40
	hashEach = 10
)

// counter is the game of the stored fixture, so what it does must never change.
type counter struct {
	sum uint64
	// stray is a tick at which the game goes wrong.
	stray uint64
}

func (c *counter) Step(tick game.Tick) {
	c.sum += tick.Rand().Uint64()
	for _, player := range tick.Players() {
		c.sum += player.Saw + uint64(len(player.Input))
	}
	if tick.Number() == c.stray {
		c.sum++
	}
	for range tick.Commands() {
		_ = tick.Emit(game.Everyone(), binary.AppendUvarint(nil, c.sum))
	}
	if tick.Number() == lastTick {
		tick.End(nil)
	}
}

func (c *counter) View(game.View)        {}
func (c *counter) Save() ([]byte, error) { return binary.LittleEndian.AppendUint64(nil, c.sum), nil }

func (c *counter) Load(save []byte, _ int) error {
	if len(save) != 8 {
		return errors.New("a save is 8 bytes")
	}
	c.sum = binary.LittleEndian.Uint64(save)
	return nil
}

func counterGame(version int, stray uint64) []game.Definition {
	return []game.Definition{{
		Name: "counter", Version: version, OldestSave: 1, MaxSeats: 2,
		New: func(game.Setup) (game.State, error) { return &counter{stray: stray}, nil },
	}}
}

// played is a whole match: the checkpoint after each tick, and each tick's entry.
type played struct{ checkpoints, entries [lastTick + 1][]byte }

func play(t testing.TB, version int) *played {
	match, err := sim.New(counterGame(version, 0)[0], &logv1.Start{
		MatchId: matchID, Game: "counter", Seed: 7, MaxSeats: 2, Seats: []*logv1.Grant{{PlayerId: "ada"}},
	})
	must(t, err)
	p := new(played)
	p.checkpoints[0], err = match.Checkpoint()
	must(t, err)
	for tick := uint64(1); tick <= lastTick; tick++ {
		entry := &logv1.Entry{Tick: tick, Begin: tick == 1, Inputs: []*logv1.Input{{Payload: []byte{1}, Behind: uint32(tick % 20)}}}
		if tick == 1 {
			entry.SeatChanges = []*logv1.SeatChange{{Change: &logv1.SeatChange_Attach{Attach: &logv1.Attach{Session: 1}}}}
		}
		if tick == 23 {
			entry.Commands = []*logv1.Command{{Payload: []byte("say")}}
		}
		if tick%hashEach == 0 {
			entry.Hash = new(uint32)
		}
		must(t, match.Step(entry))
		p.entries[tick], err = entry.MarshalVT()
		must(t, err)
		p.checkpoints[tick], err = match.Checkpoint()
		must(t, err)
	}
	return p
}

// own records what an owner would that began after tick from, and got as far as tick to.
func (p *played) own(r *Recorder, epoch, from, to uint64) *Segment {
	segment := r.Record(matchID, epoch)
	segment.Checkpoint(from, p.checkpoints[from])
	for tick := from + 1; tick <= to; tick++ {
		segment.Entry(tick, p.entries[tick])
	}
	return segment
}

func newRecorder(t testing.TB, settings Settings) *Recorder {
	r, err := NewRecorder(Config{Archive: Folder(t.TempDir()), Settings: settings})
	must(t, err)
	t.Cleanup(r.Close)
	return r
}

// fetch closes the recorder, so that all is written.
func fetch(t testing.TB, r *Recorder) []byte {
	r.Close()
	<-r.stopped
	var file bytes.Buffer
	must(t, Fetch(t.Context(), matchID, &file, r.config.Archive))
	return file.Bytes()
}

// movedOnce is the replay of a match that changed owner after tick 15.
func movedOnce(t testing.TB) []byte {
	r, p := newRecorder(t, DefaultSettings()), play(t, 1)
	p.own(r, 1, 0, 15).Close()
	p.own(r, 2, 15, lastTick).Close()
	return fetch(t, r)
}

func verify(file []byte) (Report, error) { return Verify(bytes.NewReader(file), counterGame(1, 0)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
