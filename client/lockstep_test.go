package client_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game/gametest"
)

// follower steps a copy of digest, and compares it with the states that the server emits.
type follower struct {
	*client.Lockstep
	t           *testing.T
	client      *client.Client
	checkpoints []client.Checkpoint
	// sums holds whichever came first for a tick: the copy's or the server's.
	sums      map[uint64]uint32
	different int
}

// agreeOn goes on until the copy and the server have agreed on so many more ticks.
func (f *follower) agreeOn(ticks int) {
	f.t.Helper()
	compare := func(tick uint64, sum uint32) {
		if other, ok := f.sums[tick]; !ok {
			f.sums[tick] = sum
		} else if other == sum {
			ticks--
		} else {
			f.different++
		}
	}
	await(f.t, f.client, func(update client.Update) bool {
		if err := f.Apply(update); err != nil {
			f.t.Fatal(err)
		}
		switch update := update.(type) {
		case client.Checkpoint:
			f.checkpoints = append(f.checkpoints, update)
		case client.Frame:
			if state, ok := f.State().(*digestState); ok && f.Tick() == update.Tick {
				compare(update.Tick, state.Sum)
			}
		case client.Event:
			compare(update.Tick, binary.BigEndian.Uint32(update.Payload))
		}
		return ticks == 0
	})
}

func stepInLockstep(t *testing.T, node *gametest.Node) {
	_, tokens := node.CreateMatch("digest", "", "ada", "bo")
	c := node.Join(tokens[1])
	f := &follower{Lockstep: client.NewLockstep(c, digest), t: t, client: c, sums: map[uint64]uint32{}}
	f.agreeOn(5)
	// The other player joins, sends a frame's worth and more, drops, returns and leaves.
	other := node.Join(tokens[0])
	send(t, other, strings.Repeat("x", 64<<10))
	await(t, other, func(r client.Round) bool { return r.Number == 2 })
	other.Close()
	f.agreeOn(30)
	if err := node.Join(tokens[0]).Leave(t.Context()); err != nil {
		t.Fatal(err)
	}
	f.agreeOn(70)
	if f.different > 0 || len(f.checkpoints) != 1 {
		t.Fatalf("%d ticks differed, with %d checkpoints", f.different, len(f.checkpoints))
	}

	f.State().(*digestState).Sum++
	f.agreeOn(5)
	if f.different == 0 || len(f.checkpoints) != 2 {
		t.Errorf("after a planted desync %d ticks differed, with %d checkpoints", f.different, len(f.checkpoints))
	}

	newer := digest
	newer.Version = 2
	if err := client.NewLockstep(c, newer).Apply(f.checkpoints[0]); err == nil || !strings.Contains(err.Error(), "version 1") {
		t.Errorf("another version of the game gave %v", err)
	}
}
