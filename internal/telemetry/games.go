package telemetry

import (
	"maps"
	"reflect"
	"sync"
)

// GameMetrics is what is measured for each game, and exported with the label "game".
type GameMetrics struct {
	TickTime       Durations `name:"tick.duration" help:"Time taken by one tick of one match."`
	TickLateness   Durations `name:"tick.lateness" help:"How long after its deadline a tick began."`
	TicksLate      Counter   `name:"ticks.late" help:"Ticks that began later than maxLateness allows at their tick rate."`
	TicksSkipped   Counter   `name:"ticks.skipped" help:"Ticks given up after a stall."`
	Matches        Gauge     `name:"matches" help:"Matches that this node owns."`
	Players        Gauge     `name:"players" help:"Players connected to this node's matches."`
	Spectators     Gauge     `name:"spectators" help:"Spectators connected to this node's matches."`
	InputsExpected Counter   `name:"inputs.expected" help:"Ticks run for a connected player."`
	InputsMissed   Counter   `name:"inputs.missed" help:"Inputs that were not there when their tick ran."`
	GamePanics     Counter   `name:"game.panics" help:"Ticks rolled back because the game panicked."`
	Desyncs        Counter   `name:"lockstep.desyncs" help:"Lockstep clients whose state hash differed from the match."`
	Joins          Counter   `name:"joins" help:"Sessions started."`
	Resumes        Counter   `name:"resumes" help:"Sessions resumed on a new link."`
	Resyncs        Counter   `name:"resyncs" help:"Clients told that they missed events."`
	Divergences    Counter   `name:"divergences" help:"Replayed logs that gave other events or hashes than the owner's."`
	Results        Labelled  `name:"results" label:"reason" help:"Results stored."`
	Leaves         Labelled  `name:"leaves" label:"cause" help:"Players who left a match, by whether they quit, timed out or were removed."`
	Calls          Labelled  `name:"game.calls" label:"service" help:"Calls to the outside world that were answered, or failed for good."`
	CallsFailed    Labelled  `name:"game.calls.failed" label:"service" help:"Those that failed for good."`
	Counts         Labelled  `name:"game.counts" label:"name" help:"What games count with Tick.Count."`
	NotesDropped   Counter   `name:"game.notes.dropped" help:"Log lines and counts of games that were over their limits."`
}

type gameTable struct {
	mu     sync.Mutex
	byName map[string]*GameMetrics
}

// Game gives one game's part. What is recorded there goes into the sums too. It takes a lock, so keep the result.
func (m *Metrics) Game(name string) *GameMetrics {
	m.games.mu.Lock()
	defer m.games.mu.Unlock()
	if m.games.byName == nil {
		m.games.byName = map[string]*GameMetrics{}
	}
	if m.games.byName[name] == nil {
		m.games.byName[name] = partOf(&m.GameMetrics)
	}
	return m.games.byName[name]
}

// Games lists the parts, by name.
func (m *Metrics) Games() map[string]*GameMetrics {
	m.games.mu.Lock()
	defer m.games.mu.Unlock()
	return maps.Clone(m.games.byName)
}

func partOf(sums *GameMetrics) *GameMetrics {
	part := new(GameMetrics)
	for field, value := range reflect.ValueOf(part).Elem().Fields() {
		sum := reflect.ValueOf(sums).Elem().FieldByIndex(field.Index).Addr().Interface()
		switch own := value.Addr().Interface().(type) {
		case *Counter:
			own.sum, _ = sum.(*Counter)
		case *Gauge:
			own.sum, _ = sum.(*Gauge)
		case *Labelled:
			own.sum, _ = sum.(*Labelled)
		case *Durations:
			own.sum, _ = sum.(*Durations)
		}
	}
	return part
}
