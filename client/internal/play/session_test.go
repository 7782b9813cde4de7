package play

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const ms = time.Millisecond

// app records what it is told.
type app struct {
	busy bool
	told []string
}

func (a *app) tell(what ...any) { a.told = append(a.told, fmt.Sprint(what...)) }

func (a *app) Busy() bool                              { return a.busy }
func (a *app) Event(_ uint64, payload []byte)          { a.tell(string(payload)) }
func (a *app) Rejected(command uint64)                 { a.tell("rejected ", command) }
func (a *app) Frame(f *wirev1.Frame)                   { a.tell("frame ", f.Tick) }
func (a *app) Checkpoint(c *wirev1.LockstepCheckpoint) { a.tell("checkpoint ", c.Tick) }
func (a *app) Reply(r *wirev1.Reply)                   { a.tell("reply ", r.Command) }
func (a *app) Resync()                                 { a.tell("resync") }
func (a *app) Round(number int)                        { a.tell("round ", number) }
func (a *app) Snapshot(epoch, tick uint64, _ []snapshot.Entity) {
	a.tell("snapshot ", epoch, ".", tick)
}

// rig is a Session on a link that the test speaks for.
type rig struct {
	*Session
	app
	conn *reliable.Conn
}

func seated() *rig {
	r := new(rig)
	r.Session = NewSession(&r.app)
	r.attach(&wirev1.Welcome{Epoch: 1, NextCommand: 1, NextMessage: 1}, nil)
	return r
}

func (r *rig) attach(w *wirev1.Welcome, request *wirev1.Resume) (gap bool) {
	r.conn, w.TickRate = reliable.NewConn(new(reliable.DefaultSettings()), 0), 50
	return r.Attach(r.conn, w, request)
}

func (r *rig) event(number uint64) {
	r.Receive(r.conn, &wirev1.Envelope{Messages: []*wirev1.Message{{Number: number, Payload: fmt.Append(nil, number)}}}, quality.Good, 0)
}

func (r *rig) snapshot(epoch, tick uint64) {
	r.Receive(r.conn, &wirev1.Envelope{Snapshot: &wirev1.Snapshot{Epoch: epoch, Tick: tick}}, quality.Good, 0)
}

func (r *rig) expect(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(r.told, want) {
		t.Errorf("the app was told %q, want %q", r.told, want)
	}
}

func TestAnInputIsAtMost96BytesAndACommand64KiB(t *testing.T) {
	r := seated()
	for over, want := range []error{nil, ErrTooLarge} {
		if err := r.SetInput(make([]byte, 96+over), 0); !errors.Is(err, want) {
			t.Errorf("an input of %d bytes: %v", 96+over, err)
		}
		if _, err := r.Send(make([]byte, 64<<10+over)); !errors.Is(err, want) {
			t.Errorf("a command of %d bytes: %v", 64<<10+over, err)
		}
	}
}

func TestTheBacklogIsAtMost8192CommandsOr4MiB(t *testing.T) {
	for size, want := range map[int]int{0: 8192, 4 << 10: 1024} {
		r := seated()
		var err error
		for range 10_000 {
			_, err = r.Send(make([]byte, size))
		}
		if r.Backlog() != want || !errors.Is(err, ErrBacklog) {
			t.Errorf("%d commands of %d bytes wait, and the last gave %v", r.Backlog(), size, err)
		}
	}
}

func TestAResumeReportsAGapWhenThePositionsDoNotMeet(t *testing.T) {
	for name, c := range map[string]struct {
		welcome *wirev1.Welcome
		gap     bool
		// next is the number of a further command.
		next uint64
	}{
		"they meet":             {&wirev1.Welcome{NextCommand: 2, NextMessage: 2}, false, 3},
		"all has committed":     {&wirev1.Welcome{NextCommand: 3, NextMessage: 2}, false, 3},
		"the server says so":    {&wirev1.Welcome{NextCommand: 2, NextMessage: 2, Resync: true}, true, 3},
		"an event was skipped":  {&wirev1.Welcome{NextCommand: 2, NextMessage: 3}, true, 3},
		"a commit was reversed": {&wirev1.Welcome{NextCommand: 1, NextMessage: 2}, true, 2},
	} {
		r := seated()
		r.event(1)
		_, _ = r.Send(nil)
		_, _ = r.Send(nil)
		r.channel.outbox.Release(1)
		gap := r.attach(c.welcome, r.Progress())
		if next, _ := r.Send(nil); gap != c.gap || next != c.next {
			t.Errorf("%s: gap %v, and the next command is %d", name, gap, next)
		}
	}
}

func TestTheEndWaitsForItsLastMessageButNotForABusyApp(t *testing.T) {
	r := seated()
	r.busy = true
	r.event(1)
	r.expect(t)
	r.ApplyControl(&wirev1.Control{End: &wirev1.End{LastMessage: 2}})
	if r.End() != nil {
		t.Error("the end overtook its messages")
	}
	r.event(2)
	r.expect(t, "1", "2")
	if r.End() == nil {
		t.Error("no end")
	}
}

func TestOnlyANewEpochTakesTheViewBack(t *testing.T) {
	r := seated()
	r.snapshot(1, 9)
	r.attach(&wirev1.Welcome{Epoch: 1, NextCommand: 1, NextMessage: 1}, r.Progress())
	r.snapshot(1, 8)
	if ack, _ := r.SnapshotAck(); ack != 0 {
		t.Errorf("a new link acknowledges tick %d", ack)
	}
	r.attach(&wirev1.Welcome{Epoch: 2, NextCommand: 1, NextMessage: 1}, r.Progress())
	r.snapshot(1, 10)
	r.snapshot(2, 7)
	r.expect(t, "snapshot 1.9", "snapshot 2.7")
}

func TestAnUnfinishedFrameOrCheckpointIsAtMost16MiB(t *testing.T) {
	piece := make([]byte, 1<<20)
	var j joiner
	for i := range uint32(17) {
		chunk, _ := (&wirev1.CheckpointChunk{Index: i, Count: 99, Data: piece}).MarshalVT()
		_, err := j.addChunk(chunk)
		if frameErr := j.addFramePiece(piece); (err != nil) != (i == 16) || (frameErr != nil) != (i == 16) {
			t.Fatalf("at %d MiB: %v for a checkpoint, and %v for a frame", i+1, err, frameErr)
		}
	}
}

func TestARewoundMatchMayGoBackToAnEarlierRound(t *testing.T) {
	r := seated()
	round := func(number uint32) { r.ApplyControl(&wirev1.Control{Reset_: &wirev1.Round{Round: number}}) }
	round(3)
	round(2)
	r.attach(&wirev1.Welcome{Epoch: 2, NextCommand: 1, NextMessage: 2, Resync: true}, r.Progress())
	round(3)
	round(2)
	r.expect(t, "round 3")
	r.attach(&wirev1.Welcome{Epoch: 3, NextCommand: 1, NextMessage: 3, Resync: true}, r.Progress())
	round(2)
	round(1)
	round(3)
	r.expect(t, "round 3", "round 2", "round 3")
}
