// Package games has the three games that the conformance scenarios play.
package games

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/rally/rally/game"
)

// TickRate is low, so that a small machine can run dozens of matches and their players.
const TickRate = 20

// All is what the suite's nodes host.
var All = []game.Definition{Echo, Parts, Tally}

// patient completes a definition. No seat runs out, however slow the machine.
func patient(definition game.Definition) game.Definition {
	definition.MaxSeats, definition.TickRate, definition.SnapshotRate = 4, TickRate, TickRate
	definition.SeatHold, definition.SeatClaim, definition.KeepEmpty = time.Hour, time.Hour, time.Hour
	return definition
}

// Echo sends each command back to everyone as an event, unless it begins with one of the words below.
// It shows each seat's last input as the entity with the seat's number.
var Echo = patient(game.Definition{Name: "echo", New: func(game.Setup) (game.State, error) { return new(echo), nil }})

// The commands that Echo obeys. Those that end in a space take the rest of the command.
const (
	Reply     = "/reply "  // Replies with the rest.
	Refuse    = "/refuse " // Refuses, with the rest as the reason.
	End       = "/end "    // Ends the match, with the rest as its result.
	Hold      = "/hold"    // Is echoed, and gets no reply before a Release.
	Release   = "/release" // Replies Released to the last Hold.
	Panic     = "/panic"
	NextRound = "/round"
	Sleep     = "/sleep" // The match sleeps after each step, until a Wake.
	Wake      = "/wake"
	Brittle   = "/brittle" // No save loads from now on.
	Flood     = "/flood"   // Sends seat 0 nearly all that a tick may, in events that are Flooding, and replies.
	show      = "/show "
)

// Released is the reply to a Hold.
const Released = "released"

// Flooding is each event of a Flood.
var Flooding = strings.Repeat("~", game.MaxMessage)

// Left is the event that tells of a player who has gone.
func Left(seat game.Seat, cause game.LeaveCause) string { return fmt.Sprint("left ", seat, " ", cause) }

// Blob stands for some bytes of noise. Two that differ only in Edits differ in as many bytes.
type Blob struct{ Size, Seed, Edits int }

// Data gives the bytes.
func (b Blob) Data() []byte {
	data := make([]byte, b.Size)
	_, _ = rand.NewChaCha8([32]byte{byte(b.Seed)}).Read(data)
	for edit := range b.Edits {
		data[edit*7919%b.Size]++
	}
	return data
}

// Show is the command that makes Echo show these entities, in place of those of the last.
// Their ids must be above the seats' numbers.
func Show(entities map[uint32]Blob) string {
	encoded, _ := json.Marshal(entities) // Numbers always encode.
	return show + string(encoded)
}

type echo struct {
	Inputs          [4][]byte
	Shown           map[uint32]Blob
	Held            game.CommandID
	Sleepy, Brittle bool
}

func (e *echo) Step(tick game.Tick) {
	for _, player := range tick.Players() {
		if len(player.Input) > 0 {
			e.Inputs[player.Seat] = slices.Clone(player.Input)
		}
	}
	for _, command := range tick.Commands() {
		e.obey(tick, command)
	}
	for _, change := range tick.Changes() {
		if change.Kind == game.Left {
			_ = tick.Emit(game.Everyone(), []byte(Left(change.Seat, change.Cause)))
		}
	}
	if e.Sleepy {
		tick.SleepUntil(game.Forever)
	}
}

// obey ignores errors, which only a scenario that passes a limit can cause. It then misses what it waits for.
func (e *echo) obey(tick game.Tick, command game.Command) {
	text := string(command.Payload)
	word := text
	if space := strings.IndexByte(text, ' '); space >= 0 {
		word = text[:space+1]
	}
	rest := command.Payload[len(word):]
	switch word {
	case Reply:
		_ = tick.Reply(command.ID, rest)
	case Refuse:
		_ = tick.Refuse(command.ID, string(rest))
	case End:
		tick.End(slices.Clone(rest))
	case Release:
		_ = tick.Reply(e.Held, []byte(Released))
	case Panic:
		panic("the scenario asked for it")
	case NextRound:
		tick.NextRound()
	case Sleep, Wake:
		e.Sleepy = word == Sleep
	case Brittle:
		e.Brittle = true
	case Flood:
		for range 15 {
			_ = tick.Emit(game.Seats(0), []byte(Flooding))
		}
		_ = tick.Reply(command.ID, nil)
	case show:
		e.Shown = nil
		_ = json.Unmarshal(rest, &e.Shown)
	case Hold:
		e.Held = command.ID
		fallthrough
	default:
		_ = tick.Emit(game.Everyone(), command.Payload)
	}
}

func (e *echo) View(view game.View) {
	for seat, input := range e.Inputs {
		if input != nil {
			view.Add(game.Entity{ID: uint32(seat), Data: input})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(e.Shown)) {
		view.Add(game.Entity{ID: id, Data: e.Shown[id].Data()})
	}
}

func (e *echo) Save() ([]byte, error) { return json.Marshal(e) }

func (e *echo) Load(save []byte, _ int) error {
	if err := json.Unmarshal(save, e); err != nil || !e.Brittle {
		return err
	}
	return errors.New("the scenario has made the save brittle")
}
