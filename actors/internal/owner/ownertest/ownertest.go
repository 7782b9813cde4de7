// Package ownertest has what a test needs to open an owner: a log in memory, a game and a config.
package ownertest

import (
	"log/slog"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Settings are the documented defaults. A test in package actors holds a node's to them.
func Settings() owner.Settings {
	return owner.Settings{
		SeatHold: 30 * time.Second, SeatClaim: time.Minute, HoldTicks: 6, InputsBehind: 8, InputsAhead: 12,
		CatchUp: 250 * time.Millisecond, CheckpointEvery: time.Second,
	}
}

// Config is for a match's first owner. It lacks a Log and Channels, and its other ports do nothing.
func Config(def game.Definition) owner.Config {
	return owner.Config{
		Game: def, Node: "test", Epoch: 1, Settings: Settings(), Zero: time.Unix(1e9, 0),
		Watchdog: new(Watchdog), Stopwatch: func() time.Duration { return 0 },
		Call:    func(*logv1.Call, game.Service, game.Request) {},
		Ended:   func(*logv1.Ending, time.Duration) {},
		Metrics: new(telemetry.Metrics), Logger: slog.New(slog.DiscardHandler),
		Trace: func(string, ...telemetry.Attr) {},
	}
}

// Start is a match of four seats, of which the players hold the first.
func Start(players ...string) *logv1.Start {
	start := &logv1.Start{MatchId: "m", Game: "script", MaxSeats: 4}
	for _, player := range players {
		start.Seats = append(start.Seats, &logv1.Grant{PlayerId: player})
	}
	return start
}

// Watchdog gives up on a match only when a test says so.
type Watchdog struct {
	Steps  int
	GaveUp bool
}

func (w *Watchdog) Progress()    { w.Steps++ }
func (w *Watchdog) Halted() bool { return w.GaveUp }
