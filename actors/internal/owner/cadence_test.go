package owner_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
)

// costs is a game whose saves have a size, and whose code takes time on the owner's stopwatch.
type costs struct {
	size       int
	step, save time.Duration

	clock time.Duration
	saves int
}

type costly struct {
	*ownertest.Script
	*costs
}

func (c *costs) apply(m *match) {
	m.wrap = func(s *ownertest.Script) game.State { return costly{s, c} }
	m.config.Stopwatch = func() time.Duration { return c.clock }
}

func (c costly) Step(t game.Tick) {
	c.clock += c.step
	c.Script.Step(t)
}

func (c costly) Save() ([]byte, error) {
	c.clock, c.saves = c.clock+c.save, c.saves+1
	save, err := c.Script.Save()
	return append(save, bytes.Repeat([]byte{' '}, c.size)...), err
}

func (m *match) checkpointTicks() (ticks []uint64) {
	for _, logged := range m.log.Entries[1:] {
		if logged.Checkpoint != nil {
			ticks = append(ticks, logged.Index)
		}
	}
	return ticks
}

func playing(t *testing.T, c *costs, options ...option) (*match, *client) {
	m := start(t, append(options, c.apply, seatsFor("ann"))...)
	return m, m.join("ann")
}

func TestALargeCheckpointWaitsUntilTheStepsHaveCostAsMuch(t *testing.T) {
	const us = time.Microsecond
	everySecond := []uint64{60, 120, 180, 240, 300, 360, 420, 480, 540, 600}
	for name, test := range map[string]struct {
		costs costs
		want  []uint64
	}{
		"a small save":           {costs{size: 60 << 10, save: time.Second}, everySecond},
		"steps that cost little": {costs{size: 1 << 20, step: us}, []uint64{300, 600}},
		"steps that cost more":   {costs{size: 1 << 20, step: 10 * us}, []uint64{120, 240, 360, 480, 600}},
		"steps that cost a lot":  {costs{size: 1 << 20, step: 1000 * us, save: 10000 * us}, everySecond},
		"a slow Save":            {costs{size: 1 << 20, step: 50 * us, save: 7000 * us}, []uint64{60, 240, 420, 600}},
		"a stall in Save":        {costs{size: 1 << 20, step: 200 * us, save: time.Second}, []uint64{60, 180, 300, 420, 540}},
	} {
		m, _ := playing(t, &test.costs)
		m.tickTo(600)
		wantList(t, name, m.checkpointTicks(), test.want...)
	}
}

func TestALockstepGameIsHashedEverySecondWhateverItsSize(t *testing.T) {
	m, _ := playing(t, &costs{size: 1 << 20}, inLockstep)
	m.tickTo(180)
	wantList(t, "checkpoints", m.checkpointTicks(), 60, 120, 180)
}

func TestALargeCheckpointDoesNotWaitBehindALongLog(t *testing.T) {
	m, ann := playing(t, &costs{size: 128 << 10})
	m.tickTo(70)
	ann.command(strings.Repeat("x", 32<<10))
	m.tickTo(180)
	wantList(t, "checkpoints", m.checkpointTicks(), 120)
}

func TestATakeoverKeepsALargeCheckpointAndItsAge(t *testing.T) {
	c := &costs{size: 1 << 20}
	m, ann := playing(t, c)
	m.tickTo(100)
	ann.command("inherited")
	m.tickTo(200)
	from, seen := m.log.Origin(200), m.game.Seen
	c.saves = 0
	m.open(from)
	m.run()
	m.tickTo(299)
	want(t, "saves before the checkpoint was due", c.saves, 0)
	if err := m.Recover(); err != nil {
		t.Fatal(err)
	}
	wantList(t, "after a rollback, the game saw", m.game.Seen[:len(seen)], seen...)
	m.tick()
	wantList(t, "checkpoints", m.checkpointTicks(), 300)
	wantList(t, "the recording", m.recording[:2], "checkpoint 0", "entry 1")
}

func TestANewerVersionMakesItsOwnCheckpointAtOnce(t *testing.T) {
	c := &costs{size: 1 << 20}
	m, _ := playing(t, c)
	m.tickTo(300)
	c.saves, m.config.Game.Version, m.config.Game.OldestSave = 0, 2, 1
	m.takeOver(300)
	want(t, "saves", c.saves, 1)
	want(t, "the log has a checkpoint", m.log.Last().Checkpoint != nil, true)
}
