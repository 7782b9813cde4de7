package skirmishbot_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/skirmish"
	"github.com/rally/rally/examples/skirmish/skirmishbot"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/gametest"
)

func TestBotsPlayToTheEnd(t *testing.T) {
	t.Parallel()
	node := gametest.StartNode(t, skirmish.Game)
	matchID, tokens := node.CreateMatch("skirmish", `{"seconds":3}`, "udp", "ws")
	var bots errgroup.Group
	for i, transport := range []client.Transport{client.UDP, client.WebSocket} {
		c := node.Join(tokens[i], client.WithTransport(transport))
		bots.Go(func() error { return skirmishbot.Play(t.Context(), c) })
	}
	if result := node.Result(matchID); result.Data.AsMap()["winner"] == nil {
		t.Errorf("the result is %v", result)
	}
	if err := bots.Wait(); err != nil {
		t.Error(err)
	}
}

// follower steps a client's copy of the game.
type follower struct {
	client      *client.Client
	lockstep    *client.Lockstep
	checkpoints int
}

// saveAt returns the state after a tick, or after a later one if a checkpoint jumps over it.
func (f *follower) saveAt(ctx context.Context, t *testing.T, tick uint64) []byte {
	t.Helper()
	for f.lockstep.Tick() < tick {
		update, err := f.client.Next(ctx)
		if err == nil {
			err = f.lockstep.Apply(update)
		}
		if err != nil {
			t.Fatalf("at tick %d: %v", f.lockstep.Tick(), err)
		}
		if _, ok := update.(client.Checkpoint); ok {
			f.checkpoints++
		}
	}
	save, err := f.lockstep.State().Save()
	if err != nil {
		t.Fatal(err)
	}
	return save
}

// stumbler takes one step twice, when told to.
type stumbler struct {
	game.State
	now *bool
}

func (s stumbler) Step(tick game.Tick) {
	if *s.now {
		*s.now = false
		s.State.Step(tick)
	}
	s.State.Step(tick)
}

func TestAPlantedDesyncIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	var stumble bool
	faulty := skirmish.Game
	faulty.New = func(setup game.Setup) (game.State, error) {
		state, err := skirmish.Game.New(setup)
		return stumbler{state, &stumble}, err
	}
	node := gametest.StartNode(t, skirmish.Game)
	_, tokens := node.CreateMatch("skirmish", "", "sound", "faulty")
	sound, broken := &follower{client: node.Join(tokens[0])}, &follower{client: node.Join(tokens[1])}
	sound.lockstep, broken.lockstep = client.NewLockstep(sound.client, skirmish.Game), client.NewLockstep(broken.client, faulty)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	agreeOnNextTick := func() bool {
		for {
			tick := max(sound.lockstep.Tick(), broken.lockstep.Tick()) + 1
			same := bytes.Equal(sound.saveAt(ctx, t, tick), broken.saveAt(ctx, t, tick))
			if sound.lockstep.Tick() == broken.lockstep.Tick() {
				return same
			}
		}
	}
	agreeFor := func(ticks int) {
		for range ticks {
			if !agreeOnNextTick() {
				t.Fatalf("the clients differ at tick %d", sound.lockstep.Tick())
			}
		}
	}
	agreeFor(5)
	soundBefore, brokenBefore := sound.checkpoints, broken.checkpoints
	stumble = true
	if agreeOnNextTick() {
		t.Fatal("the desync did not take")
	}
	apart := 1
	for !agreeOnNextTick() {
		apart++
	}
	t.Logf("repaired after %d ticks", apart)
	agreeFor(30)
	if broken.checkpoints == brokenBefore || sound.checkpoints != soundBefore {
		t.Errorf("the faulty client got %d checkpoints, and the sound one %d", broken.checkpoints-brokenBefore, sound.checkpoints-soundBefore)
	}
}
