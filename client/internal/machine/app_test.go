package machine_test

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/client/internal/machine"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim/schema"
	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// app is one client: its machine, its network, and all that it was told.
type app struct {
	*machine.Machine
	w           *world
	settings    link.Settings
	entitlement token.Entitlement
	endpoints   []token.Endpoint

	profile netsim.Profile
	links   []*simLink
	// dials leaves out the standbyDials.
	dials, standbyDials int
	// drop sees every packet as it is sent. A handshake or a half has a nil envelope.
	drop func(p packet) bool
	// rewrite changes each envelope that the client sends.
	rewrite       func(*wirev1.Envelope)
	busy, stalled bool

	// told is all but snapshots, and events only their payloads.
	told, events []string
	sent         []string
	eventAt      map[string]time.Duration
	level        quality.Level
	schema       *schema.Schema
	tick         uint64
	entities     []snapshot.Entity
	snapshotAt   time.Duration
	longestGap   time.Duration
	// unreported are the lockstep ticks whose hashes were asked for.
	unreported []uint64
}

type packet struct {
	*wirev1.Envelope
	link *simLink
	up   bool
}

func everything(packet) bool { return true }

func (a *app) state() link.State { return a.Status().State }

func (a *app) kind() transport.Kind { return a.Target().Kind }

// send sends commands, or without any the next of a numbered series.
func (a *app) send(commands ...string) {
	a.w.t.Helper()
	if len(commands) == 0 {
		commands = []string{strconv.Itoa(len(a.sent) + 1)}
	}
	for _, command := range commands {
		if _, err := a.Send([]byte(command), a.w.now()); err != nil {
			a.w.t.Fatalf("send: %v", err)
		}
		a.sent = append(a.sent, command)
	}
}

// chatter sends ten commands a second.
func (a *app) chatter(d time.Duration) {
	for range d / (100 * ms) {
		a.send()
		a.w.run(100 * ms)
	}
}

// expect waits for exactly these events, and no more.
func (a *app) expect(events []string) {
	a.w.t.Helper()
	a.w.until("the last event", 20*time.Second, func() bool { return len(a.events) >= len(events) && a.Backlog() == 0 })
	a.w.run(300 * ms)
	if !slices.Equal(a.events, events) {
		a.w.t.Fatalf("events %.20q, want %.20q", a.events, events)
	}
}

type listener app

func (l *listener) tell(format string, args ...any) {
	l.told = append(l.told, fmt.Sprintf(format, args...))
}

func (l *listener) Busy() bool                            { return l.busy }
func (l *listener) Reply(r *wirev1.Reply)                 { l.tell("reply %d %s", r.Command, r.Payload) }
func (l *listener) Schema(s *schema.Schema)               { l.schema = s }
func (l *listener) Rejected(command uint64)               { l.tell("rejected %d", command) }
func (l *listener) Resync()                               { l.tell("resync") }
func (l *listener) Round(number int)                      { l.tell("round %d", number) }
func (l *listener) Checkpoint(*wirev1.LockstepCheckpoint) { l.tell("checkpoint") }

func (l *listener) Frame(frame *wirev1.Frame) {
	l.tell("frame")
	if frame.WantHash {
		l.unreported = append(l.unreported, frame.Tick)
	}
}

func (l *listener) Level(level quality.Level, _ quality.Reading) {
	l.level = level
	l.tell("%v", level)
}

func (l *listener) Status(s link.Status) {
	switch name := [...]string{"idle", "connecting", "connected", "reconnecting", "failed", "closed"}[s.State]; {
	case s.Resumed:
		l.tell("resumed")
	case s.Attempt > 0:
		l.tell("%s %d", name, s.Attempt)
	default:
		l.tell("%s", name)
	}
}

func (l *listener) Event(_ uint64, payload []byte) {
	if l.eventAt == nil {
		l.eventAt = map[string]time.Duration{}
	}
	l.events, l.eventAt[string(payload)] = append(l.events, string(payload)), l.w.now()
	l.tell("event %.20s", payload)
}

func (l *listener) Snapshot(_, tick uint64, entities []snapshot.Entity) {
	if l.tick > 0 {
		l.longestGap = max(l.longestGap, l.w.now()-l.snapshotAt)
	}
	l.tick, l.entities, l.snapshotAt = tick, entities, l.w.now()
}
