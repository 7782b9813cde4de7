//go:build unix

package stage

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Player is one instance of the client under test. A method that does not get what it wants fails the scenario.
type Player struct {
	// Network is what the player reaches the cluster through, if that is its alone.
	Network *Network

	scene    *Scene
	inbox    *inbox
	playing  bool
	requests int
}

// Seat is what a "joined" line says.
type Seat struct {
	Match, PlayerID, Code string
	Number, Team          int
}

// Stats is what a "stats" line says.
type Stats struct{ Epoch, InputsSent, HashMismatches int }

// NewPlayer makes a player that has yet to join. Its client is closed when the scenario ends.
func (s *Scene) NewPlayer() *Player {
	p := &Player{scene: s, inbox: s.driver.enrol(s.transcript)}
	s.players = append(s.players, p)
	s.Cleanup(func() {
		if p.playing && p.inbox.now().end == nil {
			p.Say("close")
		}
	})
	return p
}

func (p *Player) String() string { return p.inbox.name }

// Say writes a line to the driver.
func (p *Player) Say(words ...any) {
	text := sentence(words)
	p.scene.transcript.add(">", p.inbox.name, Brief(text))
	p.scene.driver.write(p.inbox.name+" "+text, p.scene.Patience)
}

// Begin says a line that makes a new client.
func (p *Player) Begin(words ...any) *Player {
	p.playing = false
	p.inbox.newClient()
	p.Say(words...)
	return p
}

// Join begins to take a seat. The client outlasts the scenario's patience, so that a time-out names what was awaited.
func (p *Player) Join(game, token string) *Player {
	return p.Begin("join", game, 2*p.scene.Patience.Milliseconds(), token)
}

// Outcome waits for the line that ends a Begin.
func (p *Player) Outcome() Line {
	line := p.Take("joined", "failed")
	p.playing = line[0] == "joined"
	return line
}

// Seated waits for a Begin to succeed.
func (p *Player) Seated() Seat {
	line := p.Outcome()
	if !p.playing {
		p.scene.Fatalf("%s said %q, and should have joined", p, line)
	}
	return Seat{Match: line[1], PlayerID: Unhex(line[2]), Number: p.Number(line[3]), Team: p.Number(line[4]), Code: line[5]}
}

// Fails waits for the client's failure, which must have a name. It returns the reason.
func (p *Player) Fails(name string) (reason string) {
	line := p.takeFor("failed "+name, "joined", "failed", "ended", "closed")
	if line[0] != "failed" || line[1] != name {
		p.playing = p.playing || line[0] == "joined"
		p.scene.Fatalf("%s said %q, and should have failed as %s", p, line, name)
	}
	return line[2]
}

// Take waits for the oldest unread line that has one of some verbs.
func (p *Player) Take(verbs ...string) Line { return p.takeFor(strings.Join(verbs, " or "), verbs...) }

// takeFor is Take, where a time-out is to name the one right line.
func (p *Player) takeFor(right string, verbs ...string) Line {
	return p.await(right, true, func(line Line) bool { return slices.Contains(verbs, line[0]) })
}

func (p *Player) await(what string, needsClient bool, wanted func(Line) bool) Line {
	late := time.After(p.scene.Patience)
	for {
		line, state := p.inbox.take(wanted)
		p.scene.Must(state.breach)
		if line != nil {
			return line
		}
		if needsClient && state.end != nil {
			p.scene.Fatalf("%s said %q while the suite waited for: %s", p, state.end, what)
		}
		select {
		case <-p.inbox.changed:
		case <-p.scene.driver.alive.Done():
			p.scene.Must(context.Cause(p.scene.driver.alive))
		case <-late:
			p.scene.Fatalf("timed out after %v (-patience) waiting for %s to say: %s%s", p.scene.Patience, p, what, p.scene.driver.silenceHint())
		}
	}
}

// storyVerbs begin the lines that tell a client's story. Each of those has its one right place.
var storyVerbs = []string{"event", "note", "resync", "declined", "ended", "closed", "failed"}

// Next waits for the next line of the story.
func (p *Player) Next() Line { return p.Take(storyVerbs...) }

// Expect requires the Next line to be these words.
func (p *Player) Expect(words ...any) {
	p.Want(p.takeFor(Brief(sentence(words)), storyVerbs...), words...)
}

// Want requires a line of the player's to be these words.
func (p *Player) Want(line Line, words ...any) {
	if !line.Is(words...) {
		p.scene.Fatalf("%s said %q, and should have said %q%s", p, line, Brief(sentence(words)), HiddenDifference(strings.Join(line, " "), sentence(words)))
	}
}

// Send sends commands.
func (p *Player) Send(commands ...string) {
	for _, command := range commands {
		p.Say("send", Hex(command))
	}
}

// Hears requires these to be the next events.
func (p *Player) Hears(events ...string) {
	for _, event := range events {
		p.Expect("event", Hex(event))
	}
}

// Echoes sends a command, and requires it to come back as the next event.
func (p *Player) Echoes(command string) {
	p.Send(command)
	p.Hears(command)
}

// Ask makes a request by a verb that takes an id. What it returns waits for the reply, and requires it to be some words.
func (p *Player) Ask(verb string, words ...any) (answered func(words ...any)) {
	p.requests++
	id := strconv.Itoa(p.requests)
	p.Say(append([]any{verb, id}, words...)...)
	return func(words ...any) {
		// A reply may follow the client's end.
		line := p.await("reply "+id, false, func(line Line) bool { return line[0] == "reply" && line[1] == id })
		p.Want(line, append([]any{"reply", id}, words...)...)
	}
}

// Request is Ask for a command of plain bytes.
func (p *Player) Request(command string) (answered func(words ...any)) {
	return p.Ask("request", Hex(command))
}

// Look gives what follows each entity's id in the newest snapshot.
func (p *Player) Look() map[uint32]string {
	p.Say("look")
	view := map[uint32]string{}
	for _, word := range p.Take("view")[1:] {
		id, rest, _ := strings.Cut(word, ":")
		view[uint32(p.Number(id))] = rest
	}
	p.alive()
	return view
}

// Stats asks for the client's counters.
func (p *Player) Stats() Stats {
	p.Say("stats")
	line := p.Take("stats")
	return Stats{Epoch: p.Number(line[1]), InputsSent: p.Number(line[2]), HashMismatches: p.Number(line[3])}
}

// Outages counts the times that the client has begun to reconnect.
func (p *Player) Outages() int { return p.alive().outages }

// AwaitReconnecting waits until the client is in that state.
func (p *Player) AwaitReconnecting() {
	p.scene.Eventually(fmt.Sprint(p, " to say: reconnecting"), func() bool { return p.alive().reconnecting })
}

// AwaitConnected waits until it no longer is.
func (p *Player) AwaitConnected() {
	p.scene.Eventually(fmt.Sprint(p, " to say: connected"), func() bool { return !p.alive().reconnecting })
}

func (p *Player) alive() state {
	now := p.inbox.now()
	p.scene.Must(now.breach)
	if now.end != nil {
		p.scene.Fatalf("%s said %q, and should have played on", p, now.end)
	}
	return now
}

// Number reads a word of the player's.
func (p *Player) Number(word string) int {
	number, err := strconv.Atoi(word)
	if err != nil {
		p.scene.Fatalf("%s said %q in place of a number", p, Brief(word))
	}
	return number
}
