package session

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim/view"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// changingView has entities that all hold the tick.
func changingView(entities, size int) func(uint64, game.View) {
	return func(tick uint64, v game.View) {
		data := make([]byte, size)
		binary.BigEndian.PutUint64(data, tick)
		for id := range entities {
			v.Add(game.Entity{ID: uint32(id), Data: data})
		}
	}
}

// viewer applies a link's snapshots, and acknowledges them on every tick.
type viewer struct {
	*wire
	assembler snapshot.Assembler
	decoder   snapshot.Decoder
	applied   int
}

func (v *viewer) watch(length time.Duration) {
	w := v.world
	for stop := w.now + length; w.now < stop; {
		w.run(tickPeriod)
		for _, s := range v.client.Snapshots {
			header := snapshot.Header{Tick: s.Tick, Base: s.BaseTick, Hash: s.Hash, Partial: s.Partial}
			body, complete, err := v.assembler.Add(w.now, header, s.Fragment, s.Fragments, s.Body)
			if err == nil && complete {
				err = v.decoder.Apply(header, body)
				v.applied++
			}
			if err != nil {
				w.t.Fatalf("snapshot %d: %v", s.Tick, err)
			}
		}
		v.client.Snapshots = nil
		v.client.Send(&wirev1.Envelope{SnapshotAck: v.decoder.Tick()}, w.now)
	}
}

func watching(t *testing.T, entities, size int) (*world, *viewer) {
	w := newWorld(t)
	w.match.view = changingView(entities, size)
	_, l := w.join(1)
	return w, &viewer{wire: l}
}

func TestLevelSetsTheSnapshotRate(t *testing.T) {
	w, v := watching(t, 1, 20)
	for _, test := range []struct {
		rtt   time.Duration
		level quality.Level
		rate  int
	}{{20 * ms, quality.Good, 60}, {200 * ms, quality.Fair, 40}, {500 * ms, quality.Poor, 30}, {1000 * ms, quality.Bad, 20}, {20 * ms, quality.Good, 60}} {
		v.up.Profile.Delay = test.rtt - 10*ms
		v.watch(15 * time.Second)
		v.applied = 0
		v.watch(60 * tickPeriod)
		told := v.client.Controls[len(v.client.Controls)-1].Status.GetLevel()
		if v.level != test.level || told != wirev1.Level(test.level) || v.applied != test.rate {
			t.Errorf("at RTT %v: level %v, told %v, %d snapshots a second", test.rtt, v.level, told, v.applied)
		}
	}
	if got := w.metrics.LevelChanges.Values(); got["bad"] != 1 || got["good"] != 1 {
		t.Errorf("counted %v", got)
	}
}

func TestOnePacketATick(t *testing.T) {
	w, v := watching(t, 1, 100)
	v.watch(time.Second)
	before := v.down.Stats.Packets
	for range 60 {
		w.match.emit([]byte("event"))
		v.watch(tickPeriod)
	}
	if sent := v.down.Stats.Packets - before; sent != 60 {
		t.Fatalf("%d packets in 60 ticks", sent)
	}
}

func TestSnapshotAgeStaysBoundedOnASlowLink(t *testing.T) {
	// The stream would take 130 KB a second.
	w, v := watching(t, 40, 50)
	v.down.Profile.Rate, v.down.Profile.Queue = 20_000, time.Minute
	v.watch(15 * time.Second)
	for range 100 {
		v.watch(300 * ms)
		if age := w.match.tick() - v.decoder.Tick(); age > 30 {
			t.Fatalf("at %v the newest snapshot is %d ticks old", w.now, age)
		}
	}
	for _, entity := range v.decoder.Entities() {
		if age := w.match.tick() - binary.BigEndian.Uint64(entity.Data); age > 90 {
			t.Errorf("entity %d is %d ticks old", entity.ID, age)
		}
	}
}

func TestEventsAndSnapshotsShareAThinLink(t *testing.T) {
	w, v := watching(t, 40, 50)
	v.down.Profile.Rate = 20_000
	v.watch(5 * time.Second)
	for range 100 {
		w.match.emit(make([]byte, 900))
	}
	v.applied = 0
	if v.watch(15 * time.Second); v.confirmed != 100 || v.applied < 45 {
		t.Fatalf("%d events and %d snapshots arrived", v.confirmed, v.applied)
	}
}

func TestLargestViewArrives(t *testing.T) {
	w := newWorld(t)
	largest := game.Entity{ID: 1, Data: make([]byte, game.MaxView-8)}
	w.match.view = func(_ uint64, v game.View) { v.Add(largest) }
	_, l := w.join(1)
	v := viewer{wire: l}
	if v.watch(time.Second); len(v.decoder.Entities()) != 1 {
		t.Fatal("nothing arrived")
	}
}

func TestAskingForAFullSnapshot(t *testing.T) {
	w, v := watching(t, 1, 20)
	v.watch(200 * ms)
	w.run(tickPeriod)
	newestBase := func() uint64 { return v.client.Snapshots[len(v.client.Snapshots)-1].BaseTick }
	if newestBase() == 0 {
		t.Fatal("no deltas after an acknowledgement")
	}
	v.client.Send(&wirev1.Envelope{SnapshotAck: v.decoder.Tick(), WantFullSnapshot: true}, w.now)
	if w.run(60 * ms); newestBase() != 0 {
		t.Fatal("still a delta")
	}
}

// silentPort stands for a socket and a match that cost nothing.
type silentPort struct{ ConnectionPort }

func (silentPort) Send([]byte)                                   {}
func (silentPort) Played(*Played)                                {}
func (silentPort) Directions() *wirev1.Directions                { return nil }
func (silentPort) Measured(quality.Reading, quality.Level, bool) {}

// BenchmarkPlayerTick is one input packet in and one snapshot out, and includes the client's encoding.
func BenchmarkPlayerTick(b *testing.B) {
	w := newWorld(b)
	c := NewConnection(silentPort{}, &w.settings, &w.metrics, reliable.Never, 0)
	c.Admit(&wirev1.Welcome{NextCommand: 1, NextMessage: 1, TickRate: 60}, nil, nil, nil, 0)
	c.Flush(0)
	var (
		builder view.Builder
		views   [2]*view.View
	)
	for i := range views {
		builder.Begin(uint64(i))
		changingView(1, 100)(uint64(i), &builder)
		views[i], _ = builder.Build()
	}
	input := make([]byte, 8)
	envelope := wirev1.Envelope{AckBits: 1<<32 - 1, Inputs: &wirev1.Inputs{Data: [][]byte{input, input, input, input}}}
	packet := make([]byte, reliable.MaxEnvelope)
	b.ReportAllocs()
	for tick := uint64(1); b.Loop(); tick++ {
		now := time.Duration(tick) * tickPeriod
		envelope.Seq, envelope.Ack, envelope.SnapshotAck, envelope.Inputs.Tick = tick, tick, tick-1, tick+4
		n, _ := envelope.MarshalToVT(packet)
		c.Receive(packet[:n], now)
		c.Flush(now)
		views[tick%2].Tick = tick
		c.Tick(Tick{Number: tick, Due: now, View: views[tick%2]}, now)
		if c.Flush(now); c.Deadline() <= now || c.Done() {
			b.Fatal("the link is not steady")
		}
	}
}
