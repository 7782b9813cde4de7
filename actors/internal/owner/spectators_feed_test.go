package owner_test

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/actors/internal/owner/feed"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// handOver moves the match as a drain does, and returns what is to follow it to the new owner.
func (m *match) handOver() *logv1.Audience {
	m.t.Helper()
	index, _, err := m.Freeze()
	if err != nil {
		m.t.Fatal(err)
	}
	audience, from := proto.CloneOf(m.Audience(m.now)), m.log.Origin(index)
	from.Watched = audience != nil
	m.config.Epoch++
	m.open(from)
	m.run()
	return audience
}

// shownSteps lists the game's steps as a client saw them in its views.
func (c *client) shownSteps() (steps []string) {
	for _, update := range c.updates {
		if update.View != nil {
			steps = append(steps, string(update.View.Entities[0].Data))
		}
	}
	return steps
}

func TestSpectatorsMissNothingInHandovers(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	watchers := []*client{m.viewer(0).hello(), m.viewer(time.Second).hello(), m.viewer(3 * time.Second).hello(), m.viewer(3 * time.Second).hello()}
	var said []string
	for round := range 3 {
		for second := range 2 {
			said = append(said, fmt.Sprint(round, second))
			ann.command(said[len(said)-1])
			m.ticks(60)
		}
		audience := m.handOver()
		ann.resume()
		// Some are back before their feed is, and some after.
		watchers[1].resume()
		watchers[2].resume()
		m.ticks(5)
		m.Inherit(audience, m.now)
		watchers[0].resume()
		watchers[3].resume()
		m.tick()
	}
	m.end()
	m.ticks(182)
	for i, watcher := range watchers {
		heard := slices.DeleteFunc(watcher.heard, func(line string) bool { return line == "welcome" || line == "round 1" })
		wantList(t, fmt.Sprint("what spectator ", i, " heard"), heard, append(said, "end: ended_by_api")...)
		if steps := watcher.shownSteps(); i > 0 && len(slices.Compact(steps)) < int(m.lastTick())/2-30 {
			t.Errorf("spectator %d saw the steps %v", i, steps)
		}
	}
	want(t, "spectators behind", m.SpectatorsBehind(), false)
}

func TestASpectatorWhoseFeedDoesNotFollowIsToldOfTheGap(t *testing.T) {
	for name, spoil := range map[string]func(*logv1.Audience){
		"it never comes":        nil,
		"it is of another tick": func(a *logv1.Audience) { a.Tick-- },
		"the schema changed":    func(a *logv1.Audience) { a.SchemaHash++ },
		"a reader is past it":   func(a *logv1.Audience) { a.Delayed.Readers[0].Next = 1000 },
		"a view is cut short":   func(a *logv1.Audience) { a.Delayed.Readers[0].View.Data = nil },
	} {
		t.Run(name, func(t *testing.T) {
			m := start(t)
			m.join("ann")
			watcher := m.viewer(time.Second).hello()
			m.ticks(90)
			audience := m.handOver()
			watcher.heard = nil
			watcher.resume()
			m.ticks(120)
			watcher.wantHeard()
			if spoil == nil {
				m.tick()
			} else {
				spoil(audience)
				m.Inherit(audience, m.now)
			}
			watcher.wantHeard("welcome", "resync")
			m.ticks(62)
			watcher.wantHeard("round 1")
		})
	}
}

// crowd is a world of 10,000 entities, which all change in every tick.
type crowd struct{ *ownertest.Script }

func (c crowd) View(v game.View) {
	var data [16]byte
	binary.LittleEndian.PutUint64(data[:], uint64(c.Steps))
	for id := range uint32(10_000) {
		v.Add(game.Entity{ID: id, Data: data[:]})
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestADelayedFeedThinsItsViewsToStayWithinItsLimit(t *testing.T) {
	m := start(t, func(m *match) {
		m.wrap = func(s *ownertest.Script) game.State { return crowd{s} }
		m.config.Game.TickRate, m.config.Game.SnapshotRate = 2, 2
	})
	var watchers []*client
	for range 100 {
		watchers = append(watchers, m.viewer(2*time.Minute).hello())
	}
	ann := m.join("ann")
	for range 250 {
		m.tick()
		ann.updates = nil
	}
	shown := watchers[99].shownSteps()
	if len(shown) < 3 || len(shown) > 9 {
		t.Errorf("%d of 12 views were shown", len(shown))
	}
	with := liveHeap()
	for _, watcher := range watchers {
		watcher.leave()
	}
	m.ticks(2)
	if held := with - liveHeap(); held < feed.MaxBytes/4 || held > feed.MaxBytes/2+4<<20 {
		t.Errorf("the feed held %d MB", held>>20)
	}
	runtime.KeepAlive(watchers)
}

func TestADelayedFeedThatIsFullOfEventsLeavesSomeOutAndSaysSo(t *testing.T) {
	source := new(emitter)
	m := start(t, source.option)
	m.join("ann")
	live, late := m.viewer(0).hello(), m.viewer(5*time.Second).hello()
	const size = 32 << 10
	source.emit(m, feed.MaxBytes/2/size+100, size)
	m.ticks(300)
	want(t, "the live spectator's events", len(live.messages), feed.MaxBytes/2/size+100)
	if got := len(late.messages); got < feed.MaxBytes/2/size-10 || got > feed.MaxBytes/2/size+32 {
		t.Errorf("the delayed spectator got %d events", got)
	}
	late.heard = nil
	m.ticks(300)
	source.emit(m, 1, 1)
	m.ticks(301)
	late.resume().wantHeard("closed: unspecified", "welcome", "resync", "x")
}
