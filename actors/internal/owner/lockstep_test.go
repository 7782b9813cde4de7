package owner_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/internal/sim"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func (c *client) frames() (frames []*wirev1.Frame) {
	for _, message := range c.messages {
		if message.Kind == wirev1.MessageKind_MESSAGE_KIND_FRAME {
			frame := new(wirev1.Frame)
			if err := frame.UnmarshalVT(message.Payload); err != nil {
				c.match.t.Fatal(err)
			}
			frames = append(frames, frame)
		}
	}
	return frames
}

// reportHash sends the hash of a tick that saved, plus an error, and tells whether the next tick
// sends the client a checkpoint.
func (c *client) reportHash(tick uint64, off uint32) (repaired bool) {
	m := c.match
	m.t.Helper()
	checkpoint, err := sim.DecodeCheckpoint(m.log.Entries[tick].Checkpoint)
	if err != nil {
		m.t.Fatal(err)
	}
	report, _ := (&wirev1.HashReport{Tick: tick, Hash: checkpoint.Hash + off}).MarshalVT()
	c.heard = nil
	c.send(owner.Command{Kind: wirev1.MessageKind_MESSAGE_KIND_HASH_REPORT, Payload: report})
	m.tick()
	return c.hasHeard("checkpoint")
}

func TestALockstepClientGetsACheckpointAndThenFramesInPlaceOfSnapshots(t *testing.T) {
	m := start(t, inLockstep, notingInputs)
	ann := m.join("ann")
	m.tickTo(5)
	bob := m.app("bob").hello()
	ann.input(1, input(6, "ignored"))
	m.ticks(2)
	bob.wantHeard("welcome", "frame", "checkpoint", "frame")
	want(t, "a snapshot", slices.ContainsFunc(bob.updates, func(u owner.Update) bool { return u.View != nil }), false)
	m.wantSeen("ann joined", "bob joined")
}

func TestALockstepClientThatResumesNeedsACheckpointOnlyAfterAGap(t *testing.T) {
	source := new(emitter)
	m := start(t, inLockstep, source.option)
	ann := m.join("ann")
	ann.resume()
	m.tick()
	ann.wantHeard("welcome", "frame")

	ann.deaf = true
	source.emit(m, 16384, 0)
	ann.deaf = false
	ann.resume()
	m.tick()
	want(t, "a resync and a checkpoint", ann.hasHeard("resync") && ann.hasHeard("checkpoint"), true)
}

func TestTheInputDelayCoversTheSlowestRoundTripWithinTwoToSixTicks(t *testing.T) {
	m := start(t, inLockstep)
	ann, bob := m.join("ann"), m.join("bob")
	for roundTrip, delay := range map[time.Duration]uint32{0: 2, 40 * time.Millisecond: 5, time.Second: 6} {
		m.Measured(bob.holder, owner.LinkQuality{RTT: roundTrip, Jitter: roundTrip / 4})
		ann.messages = nil
		m.tick()
		want(t, "the delay for "+roundTrip.String(), ann.frames()[0].InputDelay, delay)
	}
}

func TestACommandWaitsForItsTickButForNoMoreThanSix(t *testing.T) {
	for asked, ran := range map[uint64]uint64{5: 11, 14: 14, 1000: 16} {
		m := start(t, inLockstep)
		ann := m.join("ann")
		m.tickTo(10)
		ann.send(owner.Command{Tick: asked, Payload: []byte("move")})
		m.tickTo(ran - 1)
		m.wantSeen("ann joined")
		m.tick()
		m.wantSeen("ann joined", "move")
	}
}

func TestAWrongHashEarnsACheckpointAndARightOneDoesNot(t *testing.T) {
	m := start(t, inLockstep)
	ann, bob := m.join("ann"), m.join("bob")
	m.tickTo(70)
	want(t, "repaired for the right hash", ann.reportHash(60, 0), false)
	want(t, "repaired for a wrong one", ann.reportHash(60, 1), true)
	want(t, "the other player is repaired", bob.hasHeard("checkpoint"), false)
	want(t, "desyncs", m.config.Metrics.Desyncs.Value(), 1)
	m.tickTo(200)
	want(t, "repaired for a state that was replaced", ann.reportHash(60, 1), false)
	m.wantSeen("ann joined", "bob joined")
}

func TestAClientIsRepairedAtMostOnceASecond(t *testing.T) {
	m := start(t, inLockstep)
	ann := m.join("ann")
	m.tickTo(99)
	want(t, "repaired in tick 100", ann.reportHash(60, 1), true)
	m.tickTo(159)
	want(t, "repaired within a second", ann.reportHash(120, 1), false)
	want(t, "repaired after it", ann.reportHash(120, 1), true)
}

func TestAClientOverTenSecondsBehindGetsACheckpointThoughItsHashIsRight(t *testing.T) {
	m := start(t, inLockstep)
	ann := m.join("ann")
	m.tickTo(61)
	ann.reportHash(60, 0)
	m.tickTo(120 + 601)
	want(t, "repaired at ten seconds", ann.reportHash(120, 0), false)
	want(t, "repaired a tick later", ann.reportHash(120, 0), true)
	want(t, "desyncs", m.config.Metrics.Desyncs.Value(), 0)
}

func TestAClientWhoseCheckpointTookLongGetsAnotherOnlyIfItFallsFurtherBehind(t *testing.T) {
	m := start(t, inLockstep)
	ann := m.join("ann")
	m.tickTo(60 + 900)
	want(t, "repaired at its first report", ann.reportHash(60, 0), false)
	m.tickTo(120 + 1500)
	want(t, "repaired ten seconds further behind", ann.reportHash(120, 0), false)
	want(t, "repaired a tick later", ann.reportHash(120, 0), true)
}

func TestALockstepSpectatorWaitsForATickThatSaves(t *testing.T) {
	m := start(t, inLockstep)
	watcher := m.viewer(0).hello()
	m.tickTo(59)
	want(t, "a checkpoint before the save", watcher.hasHeard("checkpoint"), false)
	watcher.heard = nil
	m.ticks(2)
	watcher.wantHeard("frame", "checkpoint", "frame")
	m.tickTo(120)
	want(t, "a second checkpoint", watcher.hasHeard("checkpoint"), false)
}
