//go:build unix

package scenarios

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rally/rally/conformance/internal/games"
	"github.com/rally/rally/conformance/internal/stage"
)

// talk has players of echo send numbered commands, and holds their events to the promise: each once, and in order.
type talk struct {
	scene   *stage.Scene
	players []*stage.Player
	// sent counts the commands of each player, which all send alike.
	sent int
	// heard has the events that each listener has taken, and next how many of them were from each sender.
	heard [][]string
	next  []map[int]int
}

func newTalk(s *stage.Scene, players ...*stage.Player) *talk {
	t := &talk{scene: s, players: players, heard: make([][]string, len(players))}
	for range players {
		t.next = append(t.next, map[int]int{})
	}
	return t
}

func remark(sender, number int) string { return fmt.Sprintf("command %d of player %d", number, sender) }

// send spreads the commands over packets and ticks. The last are still on their way when it returns.
func (t *talk) send(count int) {
	for range count {
		time.Sleep(10 * time.Millisecond)
		for sender, p := range t.players {
			p.Send(remark(sender, t.sent))
		}
		t.sent++
	}
}

// catchUp has one of the players take the events of all that was sent.
func (t *talk) catchUp(listener int) {
	p, next := t.players[listener], t.next[listener]
	for len(t.heard[listener]) < t.sent*len(t.players) {
		line := p.Next()
		if line[0] != "event" {
			t.scene.Fatalf("%s said %q, and should have had an event", p, line)
		}
		event := stage.Unhex(line[1])
		var due []string
		for sender := range t.players {
			due = append(due, remark(sender, next[sender]))
		}
		sender := slices.Index(due, event)
		if sender < 0 {
			t.scene.Fatalf("%s had the event %q, and the next should be one of %q", p, stage.Brief(event), due)
		}
		next[sender]++
		t.heard[listener] = append(t.heard[listener], event)
	}
}

// finish requires every player to have had the same events, and no more.
func (t *talk) finish() {
	for listener, p := range t.players {
		if t.catchUp(listener); !slices.Equal(t.heard[listener], t.heard[0]) {
			t.scene.Fatalf("%s and %s had the events in different orders", t.players[0], p)
		}
	}
	t.players[0].Send("the last")
	for _, p := range t.players {
		p.Hears("the last")
		p.AwaitConnected()
	}
}

// shows has echo show some entities, and waits until the player sees just those.
func shows(s *stage.Scene, p *stage.Player, entities map[uint32]games.Blob) {
	p.Send(games.Show(entities))
	sees(s, p, entities)
}

func sees(s *stage.Scene, p *stage.Player, entities map[uint32]games.Blob) {
	want := map[uint32]string{}
	for id, blob := range entities {
		want[id] = stage.Hex(blob.Data())
	}
	awaitView(s, p, want)
	hashesAgreed(s, p)
}

func awaitView(s *stage.Scene, p *stage.Player, want map[uint32]string) {
	s.Until(func() error { return compare(p, p.Look(), want) })
}

func compare(p *stage.Player, view, want map[uint32]string) error {
	var faults []string
	for _, id := range slices.Sorted(maps.Keys(want)) {
		if data, seen := view[id]; !seen {
			faults = append(faults, fmt.Sprintf("lacks entity %d", id))
		} else if data != want[id] {
			faults = append(faults, fmt.Sprintf("has entity %d as %s, in place of %s%s", id, stage.Brief(data), stage.Brief(want[id]), stage.HiddenDifference(data, want[id])))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(view)) {
		if _, wanted := want[id]; !wanted {
			faults = append(faults, fmt.Sprintf("has entity %d, which is not there", id))
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("the view of %s %s", p, strings.Join(faults[:min(len(faults), 3)], ", and "))
}

// hashesAgreed catches a client whose view is right only because it asked for it afresh.
func hashesAgreed(s *stage.Scene, p *stage.Player) {
	if count := p.Stats().HashMismatches; count > 0 {
		s.Fatalf("%s had %d hash mismatches, so it decodes some snapshots wrongly", p, count)
	}
}

// steers sets an input of echo, and waits until the game has had it.
func steers(s *stage.Scene, p *stage.Player, seat uint32, input string) {
	p.Say("input", stage.Hex(input))
	s.Eventually(fmt.Sprintf("%s to see its input as entity %d", p, seat), func() bool { return p.Look()[seat] == stage.Hex(input) })
}

func noise(size int) string { return string(games.Blob{Size: size, Seed: size}.Data()) }

// scenery is a small view.
var scenery = map[uint32]games.Blob{10: {Size: 8}, 11: {Size: 30, Seed: 1}}
