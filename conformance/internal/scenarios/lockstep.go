//go:build unix

package scenarios

import (
	"fmt"

	"github.com/rally/rally/conformance/internal/games"
	"github.com/rally/rally/conformance/internal/stage"
	"github.com/rally/rally/game"
)

// The server asks for a hash each second, and ignores those that come within a second of a checkpoint.
// So one of the hashes in this many frames counts.
const framesToAHash = 5 * games.TickRate / 2

// truth is the server's sum after each tick of tally, from the events of a player who was there first.
type truth struct {
	scene   *stage.Scene
	witness *stage.Player
	sums    map[int]int
	// newest is the last tick in sums, and commanded the last that had a command.
	newest, commanded int
}

func (t *truth) learn() {
	line := t.witness.Next()
	var tick, sum, commands int
	if _, err := fmt.Sscan(stage.Unhex(line[len(line)-1]), &tick, &sum, &commands); err != nil || line[0] != "event" {
		t.scene.Fatalf("%s said %q, and should have had one of the game's events", t.witness, line)
	}
	if t.newest != 0 && tick != t.newest+1 {
		t.scene.Fatalf("%s had the event of tick %d after that of tick %d", t.witness, tick, t.newest)
	}
	if t.sums[tick], t.newest = sum, tick; commands > 0 {
		t.commanded = tick
	}
}

// run sends a command, and returns the tick in which it ran.
func (t *truth) run(p *stage.Player, command string) (tick int) {
	before := t.commanded
	for p.Send(command); t.commanded == before; {
		t.learn()
	}
	return t.commanded
}

// follower reads the lines of one client's copy of the game.
type follower struct {
	*stage.Player
	truth *truth
	tick  int
}

// follow waits for a player's first checkpoint.
func (t *truth) follow(p *stage.Player) *follower {
	line := p.Take("checkpoint", "frame")
	if line[0] != "checkpoint" {
		t.scene.Fatalf("%s said %q before any checkpoint", p, line)
	}
	return &follower{p, t, p.Number(line[1])}
}

// step takes the next line. It reports whether that has the server's sum.
func (f *follower) step(verbs ...string) (line stage.Line, agrees bool) {
	line = f.Take(append(verbs, "checkpoint", "frame")...)
	if len(line) == 1 {
		return line, true
	}
	tick := f.Number(line[1])
	if line[0] == "frame" && tick != f.tick+1 {
		f.truth.scene.Fatalf("%s stepped tick %d after tick %d", f, tick, f.tick)
	}
	for f.tick = tick; f.truth.newest < tick; {
		f.truth.learn()
	}
	sum, known := f.truth.sums[tick]
	return line, !known || sum == f.Number(line[2])
}

// agreesUntil requires the server's sum at each tick, with no checkpoint to put it right.
func (f *follower) agreesUntil(tick int) {
	for f.tick < tick {
		switch line, agrees := f.step(); {
		case !agrees:
			f.truth.scene.Fatalf("%s said %q, and the server's sum is %d", f, line, f.truth.sums[f.tick])
		case line[0] == "checkpoint":
			f.truth.scene.Fatalf("%s needed a checkpoint at tick %d, so it reports wrong hashes", f, f.tick)
		}
	}
}

func lockstepFollow(s *stage.Scene) {
	match := s.NewMatch("tally", 3)
	truth := &truth{scene: s, witness: match.Play(2), sums: map[int]int{}}
	cy := truth.follow(truth.witness)
	cy.agreesUntil(truth.run(cy.Player, "advance"))

	// A late player starts from a checkpoint that has a player in it already.
	ann := truth.follow(match.Play(0))
	// The frame of this command takes more than one message.
	ann.agreesUntil(truth.run(ann.Player, noise(game.MaxMessage)))
	ann.Network.SetProfile(stage.Lossy)
	ann.agreesUntil(ann.tick + framesToAHash)
	// Its hashes have reached the server before this command.
	last := truth.run(ann.Player, "retreat") + games.TickRate/4
	ann.agreesUntil(last)
	ann.Network.SetProfile(stage.Clean)
	ann.Say("leave")
	ann.Take("closed")
	cy.agreesUntil(truth.run(cy.Player, "alone") + games.TickRate/2)
}

func lockstepRepair(s *stage.Scene) {
	truth := &truth{scene: s, witness: s.NewMatch("tally", 1).Play(0), sums: map[int]int{}}
	ann := truth.follow(truth.witness)
	ann.agreesUntil(truth.run(ann.Player, "advance"))
	ann.Say("spoil")
	for line := (stage.Line{""}); line[0] != "spoiled"; {
		line, _ = ann.step("spoiled")
	}
	repairedBy := func(tick int) bool {
		for ann.tick < tick {
			if line, agrees := ann.step(); line[0] == "checkpoint" && agrees {
				return true
			}
		}
		return false
	}
	// The command follows the hashes, so the server has acted on them by the tick that runs it.
	if !repairedBy(ann.tick+framesToAHash) && !repairedBy(truth.run(ann.Player, "retreat")+games.TickRate/4) {
		s.Fatalf("%s was spoiled and never repaired, so it does not report its hashes or load the checkpoint", ann)
	}
	ann.agreesUntil(ann.tick + games.TickRate/2)
}
