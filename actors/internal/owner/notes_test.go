package owner_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
)

func logTo(log *strings.Builder) option {
	return func(m *match) { m.config.Logger = slog.New(slog.NewTextHandler(log, nil)) }
}

func TestALineAndACountAppearOnceWhenTheirTickCommits(t *testing.T) {
	var log strings.Builder
	m := start(t, logTo(&log), onStep(func(_ *ownertest.Script, t game.Tick) {
		for _, command := range t.Commands() {
			t.Log().Info("heard " + string(command.Payload))
			t.Count("commands", 1)
			if string(command.Payload) == "poison" {
				panic("as asked")
			}
		}
	}))
	noted := func(count int) {
		t.Helper()
		want(t, "lines", strings.Count(log.String(), "heard "), count)
		want(t, "counts", m.config.Metrics.Game("script").Counts.Values()["commands"], uint64(count))
	}
	ann := m.join("ann")
	m.holdCommits()
	ann.command("hello")
	ann.command("poison")
	m.tick()
	noted(0)
	m.commit(m.lastTick())
	m.tick()
	noted(1)
	ann.command("taken back")
	m.tick()
	m.failOver()
	m.ticks(3)
	noted(1)
}

func TestAGameLogs256LinesAtOnceAndThen20ASecond(t *testing.T) {
	var log strings.Builder
	m := start(t, logTo(&log), onStep(func(_ *ownertest.Script, t game.Tick) {
		for range 300 {
			t.Log().Info("spam")
		}
	}))
	m.ticks(60)
	want(t, "lines", strings.Count(log.String(), "spam"), 256+20)
	want(t, "lines dropped", m.config.Metrics.NotesDropped.Value(), 60*300-256-20)
}

func TestARecordingHasACheckpointForEachTenTimesItsSizeInEntries(t *testing.T) {
	m := start(t, onStep(func(s *ownertest.Script, _ game.Tick) { s.Seen = nil }))
	ann := m.join("ann")
	m.ticks(180)
	ann.command(strings.Repeat("x", 20<<10))
	m.tickTo(400)
	m.end()
	m.tick()
	wantList(t, "checkpoints", slices.DeleteFunc(m.recording, func(line string) bool { return !strings.HasPrefix(line, "checkpoint") }),
		"checkpoint 0", "checkpoint 240", "checkpoint 401")
}
