//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// parrot echoes commands, except "count", which it answers with how many it has had. "corrupt"
// spoils its saves, and "finish" ends it.
type parrot struct {
	commands int
	corrupt  bool
	// picky refuses the saves of other versions.
	picky   bool
	version int
}

func parrotGame(name string, version, oldestSave int, picky bool) game.Definition {
	return game.Definition{Name: name, Version: version, OldestSave: oldestSave, MaxSeats: 4, New: func(game.Setup) (game.State, error) {
		return &parrot{picky: picky, version: version}, nil
	}}
}

func (p *parrot) Step(tick game.Tick) {
	for _, command := range tick.Commands() {
		p.commands++
		answer := command.Payload
		switch string(answer) {
		case "count":
			answer = fmt.Append(nil, p.commands, " by version ", p.version)
		case "finish":
			tick.End(fmt.Appendf(nil, `{"commands": %d}`, p.commands))
		case "corrupt":
			p.corrupt = true
		}
		_ = tick.Emit(game.Everyone(), answer)
	}
}

func (p *parrot) View(view game.View)   { view.Add(game.Entity{ID: 1, Data: []byte{byte(p.commands)}}) }
func (p *parrot) Save() ([]byte, error) { return fmt.Append(nil, p.commands, p.corrupt), nil }

func (p *parrot) Load(save []byte, version int) error {
	if _, err := fmt.Sscan(string(save), &p.commands, &p.corrupt); err != nil {
		return err
	}
	if p.corrupt || p.picky && version != p.version {
		return errors.New("the parrot cannot read this")
	}
	return nil
}

var (
	oldParrots = testcluster.Games("old parrots", parrotGame("loads", 1, 1, false), parrotGame("fails", 1, 1, false), parrotGame("too-old", 1, 1, false))
	newParrots = testcluster.Games("new parrots", parrotGame("loads", 2, 1, false), parrotGame("fails", 2, 1, true), parrotGame("too-old", 2, 2, false))
)

func TestDrainToANewerGameVersion(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{Nodes: 1, Games: oldParrots, Config: "    drainTimeout: 1m\n"})
	ids, players := map[string]string{}, map[string]seated{}
	for _, name := range []string{"loads", "fails", "too-old"} {
		id, tokens := f.create(name, "ada")
		ids[name], players[name] = id, f.join(tokens[0])
		players[name].echo("hello")
	}
	old, newer := f.Nodes[0], f.Add(testcluster.NodeOptions{Games: newParrots})
	f.agree()
	old.Terminate()

	f.await(ids["loads"], "the move", func(m *rallyv1.Match) bool { return m.GetNode() == newer.Name && m.GetGameVersion() == 2 })
	players["loads"].send("count")
	players["loads"].expect("2 by version 2")
	testcluster.Eventually(t, "the save to be tried", func() bool { return strings.Contains(newer.Log(), "the parrot cannot read this") })
	for _, name := range []string{"fails", "too-old"} {
		players[name].send("count")
		players[name].expect("2 by version 1")
		f.end(ids[name])
	}
	f.must(old.Wait())
}

func TestMatchThatCannotMoveEndsAtTheDeadline(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{Nodes: 1, Config: "    drainTimeout: 300ms\n"})
	id, tokens := f.create("probe", "ada")
	ada := f.join(tokens[0])
	ada.echo("hello")
	f.Nodes[0].Drain()
	testcluster.Eventually(t, "the player to hear of it", func() bool { return ada.Status().Reason == "shut_down" })
	f.Nodes[0].Restart()
	result := f.result(id)
	if commands := result.GetData().AsMap()["commands"]; result.GetReason() != rallyv1.EndReason_END_REASON_SHUT_DOWN || fmt.Sprint(commands) != "map[ada:1]" {
		t.Errorf("the result is %v", result)
	}
}

func TestCheckpointThatDoesNotLoadEndsOneMatch(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{Nodes: 1, Games: oldParrots})
	spoilt, spoiltTokens := f.create("loads", "ada")
	sound, soundTokens := f.create("loads", "bob")
	ada, bob := f.join(spoiltTokens[0]), f.join(soundTokens[0])
	ada.echo("corrupt")
	f.Add(testcluster.NodeOptions{})
	// A checkpoint is made once a second.
	from := f.protected(spoilt).GetTick()
	f.await(spoilt, "a checkpoint", func(m *rallyv1.Match) bool { return m.GetTick() > from+61 })
	ada.echo("committed")
	f.owner(sound).Kill()
	bob.echo("still here")
	if result := f.result(spoilt); result.GetReason() != rallyv1.EndReason_END_REASON_GAME_ERROR || !strings.Contains(result.GetDetail(), "the parrot cannot read this") {
		t.Errorf("the result is %v", result)
	}
}
