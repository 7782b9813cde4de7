//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/arena"
	"github.com/rally/rally/examples/cards"
	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/testcluster"
)

var innGames = testcluster.Games("inn", innGame, diallerGame, probe.Game, arena.Game, cards.Game)

// charges counts the attempts at a call that can never work, on one node.
var charges atomic.Int32

// innGame does what each command says, and answers it with its whole state.
var innGame = game.Definition{
	Name: "inn", MaxSeats: 8,
	New: func(setup game.Setup) (game.State, error) { return &inn{Params: string(setup.Params)}, nil },
	Services: map[string]game.Service{
		"wait": func(ctx context.Context, request game.Request) ([]byte, error) {
			duration, _ := time.ParseDuration(string(request.Payload))
			select {
			case <-time.After(duration):
			case <-ctx.Done():
			}
			return nil, ctx.Err()
		},
		"charge": func(context.Context, game.Request) ([]byte, error) {
			return nil, game.Permanent(fmt.Errorf("card declined at attempt %d", charges.Add(1)))
		},
		"curse": func(context.Context, game.Request) ([]byte, error) { return []byte("cursed"), nil },
	},
}

type inn struct {
	Params string
	// Log has who came with which data, who left and why, and what calls failed of.
	Log      []string
	Commands int
	// Held is a command whose reply waits for "release".
	Held game.CommandID
	// LastCall is how long the call of the last step takes, and Broken the method that panics.
	LastCall, Broken string
}

func (n *inn) note(tick game.Tick) {
	for _, change := range tick.Changes() {
		switch change.Kind {
		case game.Joined:
			n.Log = append(n.Log, change.PlayerID+" came"+string(change.Data))
		case game.Left:
			n.Log = append(n.Log, fmt.Sprint(change.PlayerID, " left by ", change.Cause))
		case game.Dropped, game.Returned:
		}
	}
	for _, answer := range tick.Answers() {
		if string(answer.Payload) == "cursed" {
			panic("a cursed answer")
		}
		if answer.Failure != "" {
			n.Log = append(n.Log, answer.Failure)
		}
	}
}

func (n *inn) Step(tick game.Tick) {
	n.note(tick)
	for _, command := range tick.Commands() {
		n.Commands++
		verb, argument, _ := strings.Cut(string(command.Payload), " ")
		switch verb {
		case "hold":
			n.Held = command.ID
			continue
		case "release":
			_ = tick.Reply(n.Held, []byte(argument))
		case "data":
			for _, player := range tick.Players() {
				n.Log = append(n.Log, player.ID+" has"+string(player.Data))
			}
		case "open":
			tick.SetOpen(argument == "yes")
		case "label":
			_ = tick.SetLabel("map", argument)
		case "report", "finish":
			if err := tick.Report(fmt.Appendf(nil, `{"said": %q}`, argument)); err != nil {
				_ = tick.Refuse(command.ID, err.Error())
				continue
			}
			if verb == "finish" {
				tick.End(fmt.Appendf(nil, `{"said": %q}`, argument))
			}
		case "leave":
			tick.Remove(command.Seat)
		case "call":
			_, _ = tick.Call(argument, nil)
		case "last-call":
			n.LastCall = argument
		case "break":
			n.Broken = argument
		case "panic":
			panic("told to")
		}
		_ = tick.Reply(command.ID, n.state())
	}
}

func (n *inn) Close(tick game.Tick, _ game.EndReason) {
	n.note(tick)
	if n.LastCall != "" {
		_, _ = tick.Call("wait", []byte(n.LastCall))
	}
	tick.End(n.state())
}

func (n *inn) state() []byte {
	state, _ := json.Marshal(n)
	return state
}

func (n *inn) View(view game.View) {
	if n.Broken == "View" {
		panic("a broken view")
	}
	view.Add(game.Entity{ID: 1, Data: []byte{byte(n.Commands)}})
}

func (n *inn) Save() ([]byte, error) {
	if n.Broken == "Save" {
		panic("a broken save")
	}
	return n.state(), nil
}

func (n *inn) Load(save []byte, _ int) error { return json.Unmarshal(save, n) }

var diallerGame = game.Definition{
	Name: "dialler", MaxSeats: 2, Lockstep: true, Services: innGame.Services,
	New: func(game.Setup) (game.State, error) { return new(dialler), nil },
}

// dialler makes as many calls as it is allowed, and counts them.
type dialler int

func (d *dialler) Step(tick game.Tick) {
	for {
		if _, err := tick.Call("wait", []byte("1h")); err != nil {
			return
		}
		*d++
	}
}

func (d *dialler) View(game.View)                {}
func (d *dialler) Save() ([]byte, error)         { return json.Marshal(d) }
func (d *dialler) Load(save []byte, _ int) error { return json.Unmarshal(save, d) }

// ask makes a request of the inn, and returns the state that it answers with.
func (r apiRig) ask(player *client.Client, command string) (state inn) {
	r.Helper()
	reply, err := player.Request(r.patiently(), []byte(command))
	if err := errors.Join(err, json.Unmarshal(reply, &state)); err != nil {
		r.Fatalf("%.40s: %v", command, err)
	}
	return state
}

// hears waits until the inn's log has a line with some text.
func (r apiRig) hears(player *client.Client, text string) {
	r.Helper()
	testcluster.Eventually(r, "the game to note "+text, func() bool {
		return strings.Contains(strings.Join(r.ask(player, "look").Log, "\n"), text)
	})
}

// inn creates a match for some players, and joins them.
func (r apiRig) inn(names ...string) (id string, players []*client.Client) {
	r.Helper()
	created := r.create(`{"game":"inn","seats":[{"playerId":"` + strings.Join(names, `"},{"playerId":"`) + `"}]}`)
	for _, seat := range created.GetSeats() {
		players = append(players, r.join(seat.GetToken()))
	}
	return created.GetMatch().GetId(), players
}
