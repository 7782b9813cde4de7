package owner

import (
	"log/slog"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Config is what an Owner is, and all that it acts on. None of its ports may call back into the
// Owner. Only Record and Escrow may be nil.
type Config struct {
	Game game.Definition
	// Node and Epoch tell clients who their owner is.
	Node     string
	Epoch    uint64
	Settings Settings
	// MaxLatePeriods is how many tick periods late a tick or an input may be before it counts as late.
	MaxLatePeriods float64

	Log      Log
	Channels Channels
	Watchdog Watchdog
	// Escrow is where the shell finds what clients are owed, if it has to give the Owner up.
	Escrow Escrow
	// Call starts a call to the outside world. Its outcome comes back through Answer.
	Call func(id uint64, service game.Service, request game.Request)
	// Ended is called once, when the last tick has committed. The furthest spectator will not see
	// that tick for another delay.
	Ended func(ending *logv1.Ending, delay time.Duration)
	// Record starts a recording, when the match first runs.
	Record func() Recording

	Metrics *telemetry.Metrics
	Logger  *slog.Logger
	// Trace adds an event to the match's trace.
	Trace func(name string, attrs ...telemetry.Attr)
}

// Settings are those of actors.Settings that an owner applies. They reach the game only by way of
// the log, so the owners of one match may differ in them.
type Settings struct {
	SeatHold, SeatClaim       time.Duration
	HoldTicks                 int
	InputsBehind, InputsAhead int
	CatchUp, CheckpointEvery  time.Duration
}

// Origin is what a match is opened from: Start, or else Checkpoint and the Entries after it.
type Origin struct {
	Start      *logv1.Start
	Checkpoint []byte
	Entries    [][]byte
}

// Log takes what must outlive the owner, and says how much of it will.
type Log interface {
	// Stepping comes before the game runs a tick, so that a death in that tick can be told apart.
	Stepping(entry *logv1.Entry)
	// Append takes the entry of the next tick, and must copy it. Something waits on the commit of
	// an urgent entry.
	Append(tick uint64, entry []byte, urgent bool)
	// Checkpoint takes the state after the last tick. It may keep the bytes, but not change them.
	Checkpoint(tick uint64, checkpoint []byte)
	// Committed is the last tick that every later owner will have. It never goes back.
	Committed() uint64
	// SeatsChanged follows a committed tick that changed a seat, or in which the game began.
	SeatsChanged()
}

// Channels reaches the channel of each holder, in order. A holder may have none.
type Channels interface {
	Tell(Holder, Notice)
	TellAll(Notice)
	// Retire says that the match has no more use for a channel. A spectator may yet be let in, so
	// ask Watching before stopping its channel.
	Retire(Holder)
}

// Connection takes the updates for one link.
type Connection interface {
	Update(Update)
}

// Watchdog may give up on a match while its game's code is running.
type Watchdog interface {
	// Progress says that a step has returned, within a call that takes many.
	Progress()
	// Halted tells that the match was given up. The step that has just returned then has no effect.
	Halted() bool
}

// Escrow keeps a copy of the deliveries that await their commit. An Owner that is stuck in its game
// cannot send them, though their ticks may yet commit.
type Escrow interface {
	// Hold is called in order of tick.
	Hold(tick uint64, to Holder, delivery Delivery)
	// Sent says that all deliveries up to a tick have left.
	Sent(tick uint64)
}

// Recording gets a checkpoint, and then each later entry once that has committed.
type Recording interface {
	Checkpoint(tick uint64, checkpoint []byte)
	Entry(tick uint64, entry []byte)
	Close()
}
