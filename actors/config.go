package actors

import (
	"log/slog"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/telemetry"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Config is what a Host needs. Games and Metrics are required. The type of Metrics is internal,
// which keeps other programs from building a Host.
type Config struct {
	Node     string
	Games    []game.Definition
	Settings Settings
	Metrics  *telemetry.Metrics
	Tracer   *telemetry.Tracer
	Log      *slog.Logger
	// MaxLatePeriods is how many tick periods late a tick or an input may be before the metrics count it as late.
	MaxLatePeriods float64
	// DevBuild counts the builds of `rally dev --watch`, and is otherwise 0.
	DevBuild uint32
	// Flush sends the packets that a batch of work has queued.
	Flush func()
	// Announce is told when a match begins to take clients. It must not block.
	Announce func(matchID string, epoch uint64)
	// Directions says how to reach this node over WebTransport. It gives the same pointer until that changes.
	Directions func() *wirev1.Directions
	// Record starts the recording of an owner's stretch of a match.
	Record func(matchID string, epoch uint64) Recording
}
