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
	// DevBuild is 0 but under `rally dev --watch`: see sim.Reload.
	DevBuild uint32
	// Node and Epoch tell clients who their owner is.
	Node     string
	Epoch    uint64
	Settings Settings
	// MaxLatePeriods is how many tick periods late a tick or an input may be before it counts as late.
	MaxLatePeriods float64
	// Zero is the time of day at which the owner's own times begin.
	Zero time.Time

	Log      Log
	Channels Channels
	Watchdog Watchdog
	// Stopwatch times the game's code, by any steady clock. It decides only when to checkpoint.
	Stopwatch func() time.Duration
	// Escrow is where the shell finds what clients are owed, if it has to give the Owner up.
	Escrow Escrow
	// Call starts a call to the outside world. Its outcome comes back through Answer.
	Call func(call *logv1.Call, service game.Service, request game.Request)
	// Ended is called once, when the last tick has committed and a game.Closer's calls have been seen
	// through. The furthest spectator will not see that tick for another delay.
	Ended func(ending *logv1.Ending, delay time.Duration)
	// Record starts a recording, when the match first runs.
	Record func() Recording

	Metrics *telemetry.Metrics
	Logger  *slog.Logger
	// Trace adds an event to the match's trace.
	Trace func(name string, attrs ...telemetry.Attr)
}

// MinInputsAhead is the least that Settings.InputsAhead counts as. Clients aim that far ahead without
// asking, and a connection passes such an input on only once.
const MinInputsAhead = 8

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
	// Index is that of the checkpoint, in the log that it came from.
	Index uint64
	// Rewinds counts the times that the match has lost entries which had committed. If the checkpoint
	// knows of fewer, the match is rewound.
	Rewinds uint64
	// Watched tells that Inherit is about to bring the former owner's spectators.
	Watched bool
}

// Log takes what must outlive the owner, and says how much of it will. It numbers entries by an index,
// which has no gaps. That equals the tick until the match has slept.
type Log interface {
	// Stepping comes before the game runs a tick, so that a death in that tick can be told apart.
	Stepping(entry *logv1.Entry)
	// Append takes the next entry, and must copy it. Something waits on the commit of an urgent entry.
	Append(index uint64, entry []byte, urgent bool)
	// Checkpoint takes the state after the last entry. It may keep the bytes, but not change them.
	Checkpoint(index uint64, checkpoint []byte)
	// Committed is the last index that every later owner will have. It never goes back.
	Committed() uint64
	// SeatsChanged follows a committed tick that changed a seat, a label or the lock, or began the game.
	SeatsChanged()
	// Report takes a round's result once that has committed, and again on each later owner until
	// Owner.ReportsStored has covered it.
	Report(*logv1.Report)
	// CanSkip tells that every reader of the log allows ticks that have no entry.
	CanSkip() bool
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
	// Hold is called in order of index.
	Hold(index uint64, to Holder, delivery Delivery)
	// Sent says that all deliveries up to an index have left.
	Sent(index uint64)
}

// Recording gets a checkpoint, and then each later entry once that has committed, and now and then the checkpoint after one.
type Recording interface {
	Checkpoint(tick uint64, checkpoint []byte)
	// Schema follows the checkpoint, if the game has one.
	Schema(encoded []byte)
	Entry(tick uint64, entry []byte)
	Close()
}
