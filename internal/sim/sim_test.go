package sim

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/step"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

var create = flag.Bool("create", false, "write the fixtures that do not exist yet")

// digest is a game whose state depends on all that a tick can tell it.
type digest struct{ sum uint32 }

var digestGame = game.Definition{
	Name: "digest", Version: 3, OldestSave: 2, MaxSeats: 4, Lockstep: true,
	New:      func(game.Setup) (game.State, error) { return new(digest), nil },
	Services: map[string]game.Service{"echo": echo},
}

func echo(_ context.Context, request game.Request) ([]byte, error) { return request.Payload, nil }

// printed gives a list as fmt prints one of structs.
func printed[T any](list []T, fields func(T) []any) string {
	var items []string
	for _, item := range list {
		text := fmt.Sprint(fields(item))
		items = append(items, "{"+text[1:len(text)-1]+"}")
	}
	return fmt.Sprint(items)
}

// Step reads only what the game that made the fixture could.
func (d *digest) Step(t game.Tick) {
	seen := fmt.Sprintln(d.sum, t.Number(), t.Round(),
		printed(t.Players(), func(p game.Player) []any { return []any{p.Seat, p.ID, p.Team, p.Connected, p.Input, p.Source, p.Saw} }),
		printed(t.Changes(), func(c game.Change) []any { return []any{c.Kind, c.Seat, c.PlayerID, c.Team} }),
		printed(t.Commands(), func(c game.Command) []any { return []any{c.Seat, c.Payload} }),
		printed(t.Answers(), func(a game.Answer) []any { return []any{a.Call, a.Payload, a.Failure} }),
		t.Rand().Uint64())
	d.sum = step.Hash([]byte(seen[:len(seen)-1]))
	save, _ := d.Save()
	switch d.sum % 32 {
	case 0:
		t.NextRound()
	case 1:
		t.Remove(game.Seat(d.sum / 32 % 4))
	case 2:
		_, _ = t.Call("echo", save)
	default:
		_ = t.Emit(game.Team(int(d.sum%2)).Plus(game.Seats(3)), save)
	}
}

func (d *digest) View(game.View)        {}
func (d *digest) Save() ([]byte, error) { return binary.BigEndian.AppendUint32(nil, d.sum), nil }

func (d *digest) Load(save []byte, _ int) error {
	if len(save) != 4 {
		return errors.New("short save")
	}
	d.sum = binary.BigEndian.Uint32(save)
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newDigest(seed uint64) *Sim {
	return must(New(digestGame, &logv1.Start{
		MatchId: "m", Game: "digest", Seed: seed, MaxSeats: 4, Seats: []*logv1.Grant{{PlayerId: "ann"}, {PlayerId: "bob", Team: 1}},
	}))
}

func randomEntry(s *Sim, random *rand.Rand) *logv1.Entry {
	entry := &logv1.Entry{Tick: s.Tick() + 1, Begin: s.Tick() == 5, Hash: new(uint32)}
	seat, payload := random.Uint32N(4), fmt.Append(nil, random.Uint32())
	change := func(c *logv1.SeatChange) { entry.SeatChanges = append(entry.SeatChanges, c) }
	switch random.IntN(8) {
	case 0:
		grants := s.Offer([]*logv1.Grant{{PlayerId: string(payload), Team: seat % 2}})
		change(&logv1.SeatChange{Change: &logv1.SeatChange_Add{Add: &logv1.Receipt{Key: string(payload), Seats: grants}}})
	case 1, 2:
		change(&logv1.SeatChange{Change: &logv1.SeatChange_Attach{Attach: &logv1.Attach{Seat: seat, Session: 1 + random.Uint64N(2)}}})
	case 3:
		change(&logv1.SeatChange{Change: &logv1.SeatChange_Drop{Drop: seat}})
	case 4:
		entry.Positions = []*logv1.Position{{Seat: seat, Position: random.Uint64N(100)}}
	case 5:
		entry.Commands = []*logv1.Command{{Seat: seat, Payload: payload}, {Seat: seat, Rejected: true}}
	default:
		entry.Inputs = []*logv1.Input{{Seat: seat, Payload: payload, Behind: random.Uint32N(20), Late: random.Uint32N(2)}}
	}
	if calls := s.Calls(); len(calls) > 0 && random.IntN(8) == 0 {
		entry.Answers = []*logv1.Answer{{Call: calls[0].Id, Payload: payload}}
	}
	return entry
}

func TestAMatchRestoredBeforeEveryTickStaysTheSame(t *testing.T) {
	for seed := range uint64(20) {
		live, random := newDigest(seed), rand.New(rand.NewPCG(seed, 0))
		restored := must(live.Checkpoint())
		for range 200 {
			entry := randomEntry(live, random)
			if err := live.Step(entry); err != nil {
				t.Fatal(err)
			}
			standby := must(Restore(digestGame, restored))
			diverged := must(standby.Replay(entry))
			if restored = must(standby.Checkpoint()); diverged || !bytes.Equal(restored, must(live.Checkpoint())) {
				t.Fatalf("seed %d: the restored match differs after tick %d", seed, entry.Tick)
			}
		}
	}
}

// fixture is a checkpoint and the entries after it, each behind its length.
func fixture(t testing.TB) (parts [][]byte) {
	const path = "testdata/log-format-1.bin"
	data, err := os.ReadFile(path)
	if err != nil && *create {
		s, random := newDigest(7), rand.New(rand.NewPCG(7, 0))
		for range 200 {
			entry := randomEntry(s, random)
			_ = s.Step(entry)
			if part := must(entry.MarshalVT()); entry.Tick >= 100 {
				if entry.Tick == 100 {
					part = must(s.Checkpoint())
				}
				data = append(binary.BigEndian.AppendUint32(data, uint32(len(part))), part...)
			}
		}
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	for len(data) > 0 {
		end := 4 + binary.BigEndian.Uint32(data)
		parts, data = append(parts, data[4:end]), data[end:]
	}
	return parts
}

func TestTheReleasedLogFormatStillReplays(t *testing.T) {
	parts := fixture(t)
	s := must(Restore(digestGame, parts[0]))
	for _, part := range parts[1:] {
		entry := new(logv1.Entry)
		if err := entry.UnmarshalVT(part); err != nil || must(s.Replay(entry)) {
			t.Fatalf("tick %d does not replay (%v)", entry.Tick, err)
		}
	}
	if s.Tick() != 200 {
		t.Errorf("the log ends at tick %d, want 200", s.Tick())
	}
}

func TestOnlyVersionsThatSaySoLoadASave(t *testing.T) {
	checkpoint := must(newDigest(1).Checkpoint())
	for _, c := range []struct {
		version, oldest int
		loads           bool
	}{{3, 3, true}, {4, 3, true}, {4, 4, false}, {2, 1, false}} {
		def := digestGame
		def.Version, def.OldestSave = c.version, c.oldest
		if _, err := Restore(def, checkpoint); (err == nil) != c.loads {
			t.Errorf("version %d, back to %d: got %v", c.version, c.oldest, err)
		}
	}
}

func TestABadDefinitionNamesItsField(t *testing.T) {
	for field, spoil := range map[string]func(*game.Definition){
		"Name":         func(d *game.Definition) { d.Name = "My Game" },
		"New":          func(d *game.Definition) { d.New = nil },
		"OldestSave":   func(d *game.Definition) { d.OldestSave = 9 },
		"TickRate":     func(d *game.Definition) { d.TickRate = 1000 },
		"SnapshotRate": func(d *game.Definition) { d.SnapshotRate = 61 },
		"MaxSeats":     func(d *game.Definition) { d.MaxSeats = 0 },
	} {
		def := digestGame
		spoil(&def)
		if _, err := Normalize(def); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("a bad %s gave %v", field, err)
		}
	}
}

func FuzzRestoreAndReplay(f *testing.F) {
	parts := fixture(f)
	f.Add(parts[0], parts[1])
	f.Add(parts[0][:len(parts[0])/2], parts[2])
	f.Fuzz(func(t *testing.T, checkpoint, encoded []byte) {
		s, err := Restore(digestGame, checkpoint)
		entry := new(logv1.Entry)
		if err != nil || entry.UnmarshalVT(encoded) != nil {
			return
		}
		if _, err := s.Replay(entry); err == nil && s.Tick() != entry.Tick {
			t.Errorf("tick %d after replaying %d", s.Tick(), entry.Tick)
		}
	})
}
