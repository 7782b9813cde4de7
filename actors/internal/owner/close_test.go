package owner_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// closer is a Script with a last step.
type closer struct {
	*ownertest.Script
	last func(game.Tick)
}

func closing(last func(game.Tick)) option {
	return func(m *match) { m.wrap = func(s *ownertest.Script) game.State { return closer{s, last} } }
}

func (c closer) Close(t game.Tick, reason game.EndReason) {
	c.Seen = append(c.Seen, fmt.Sprint("closed as ", reason, " with ", len(t.Players()), " players and ", len(t.Changes()), " changes"))
	c.last(t)
}

func TestAGameTakesALastStepOnEveryEndingThatAllowsOne(t *testing.T) {
	orders := onStep(func(_ *ownertest.Script, t game.Tick) {
		for _, command := range t.Commands() {
			t.Remove(command.Seat)
			t.End(nil)
		}
		if t.Number() == 100 && len(t.Players()) > 0 {
			panic("boom")
		}
	})
	for expected, cause := range map[string]func(*match){
		"finished with 1 players and 1 changes":     func(m *match) { m.join("bob"); m.join("ann").command("end") },
		"ended_by_api with 0 players and 1 changes": func(m *match) { m.join("ann").leave(); m.end() },
		"nobody_came with 0 players and 0 changes":  func(*match) {},
		"abandoned with 0 players and 0 changes":    func(m *match) { m.join("ann").leave() },
		"game_error with 1 players and 0 changes":   func(m *match) { m.join("ann") },
	} {
		m := start(t, orders, closing(func(game.Tick) {}))
		cause(m)
		m.pass(2 * time.Minute)
		m.wantLastSeen("closed as " + expected)
		m.failOver()
		m.wantLastSeen("closed as " + expected)
		want(t, "divergences", m.config.Metrics.Divergences.Value(), 0)
	}
}

func TestALastStepsEventsAndResultCount(t *testing.T) {
	m := start(t, closing(func(t game.Tick) {
		_ = t.Emit(game.Everyone(), []byte("goodbye"))
		t.End([]byte(`{"saved":true}`))
	}))
	ann := m.join("ann")
	m.end()
	m.tick()
	ann.wantHeard("goodbye", "end: ended_by_api")
	want(t, "the data", string(m.ending.GetData()), `{"saved":true}`)
}

func TestALastStepsCallsAreSeenThroughBeforeTheResultEvenByAnotherOwner(t *testing.T) {
	m := start(t, closing(func(t game.Tick) {
		_, _ = t.Call("shop", []byte("ann's bag"))
		_, _ = t.Call("shop", []byte("bob's bag"))
	}))
	ann := m.join("ann")
	m.end()
	m.tick()
	ann.wantHeard("end: ended_by_api")
	first := m.calls
	m.Answer(first[0].id, nil, nil)
	want(t, "a result with a call open", m.ending != nil, false)

	m.failOver()
	want(t, "the key of the call made again", m.calls[1].Key, first[1].Key)
	m.Answer(m.calls[0].id, nil, nil)
	m.Answer(m.calls[1].id, nil, errors.New("down for good"))
	want(t, "the reason", m.ending.GetReason(), logv1.Reason_REASON_ENDED_BY_API)
}

func TestALastStepThatPanicsIsLeftOut(t *testing.T) {
	m := start(t, onCommand("end", func(t game.Tick) { t.End([]byte(`{"a":1}`)) }), closing(func(t game.Tick) {
		_, _ = t.Call("shop", nil)
		panic("boom")
	}))
	ann := m.join("ann")
	ann.command("end")
	m.tick()
	ann.wantHeard("ack 1", "end", "end: finished")
	want(t, "the data", string(m.ending.GetData()), `{"a":1}`)
	want(t, "calls", len(m.calls), 0)
	m.failOver()
	m.wantSeen("ann joined", "end")
}
