package session

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/actors/internal/session/sessiontest"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/telemetry"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	ms = time.Millisecond
	// A tick is five steps.
	step       = time.Second / 300
	tickPeriod = 5 * step
)

// world is one seat in virtual time: its links, its channel and the owner of its match.
type world struct {
	t        testing.TB
	now      time.Duration
	settings Settings
	metrics  telemetry.Metrics
	// These apply to links opened from now on.
	profile      netsim.Profile
	seed         uint64
	tokenExpires time.Duration

	wires   []*wire
	channel *Channel[*wire]
	match   match
	// mail stands for the actors' mailboxes.
	mail []func()
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, settings: DefaultSettings(), profile: netsim.Profile{Delay: 10 * ms}, tokenExpires: reliable.Never}
	w.match = match{world: w, events: map[uint64][][]byte{}}
	w.match.open(owner.Origin{Start: ownertest.Start("ann")})
	w.channel = NewChannel[*wire](channelPort{&w.match}, &w.metrics.Drops)
	return w
}

// wire is a link, with both its ends.
type wire struct {
	world    *world
	server   *Connection
	client   *sessiontest.Link
	up, down *netsim.Path
	captured [][]byte
	inputs   []Input
	level    quality.Level
	measured int
	// confirmed is the last message that the match has heard the client has.
	confirmed uint64
}

func (w *world) open(player *sessiontest.Player) *wire {
	w.seed++
	l := &wire{world: w}
	l.up, l.down = netsim.NewPaths(w.seed, w.profile)
	l.server = NewConnection(l, &w.settings, &w.metrics, w.tokenExpires, w.now)
	l.client = player.Open(func(packet []byte) { l.up.Send(w.time(), packet) }, w.now)
	w.wires = append(w.wires, l)
	return l
}

func (w *world) join(session uint64) (*sessiontest.Player, *wire) {
	w.t.Helper()
	player := &sessiontest.Player{Session: session}
	l := w.open(player)
	w.until("the welcome", func() bool { return l.client.Welcome != nil })
	return player, l
}

func (w *world) must(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) time() time.Time { return time.Unix(0, 0).Add(w.now) }

func (w *world) post(message func()) { w.mail = append(w.mail, message) }

// tell is a message to a connection, which flushes after each.
func (w *world) tell(l *wire, message func()) {
	w.post(func() { message(); l.server.Flush(w.now) })
}

func (w *world) run(length time.Duration) {
	for stop := w.now + length; w.now < stop; {
		w.step()
	}
}

func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	for stop := w.now + time.Minute; !done(); w.step() {
		if w.now > stop {
			w.t.Fatalf("a minute passed without %s", what)
		}
	}
}

func (w *world) step() {
	w.now += step
	for _, l := range w.wires {
		l.step()
	}
	if w.now%tickPeriod == 0 {
		w.match.step()
	}
	for ; len(w.mail) > 0; w.mail = w.mail[1:] {
		w.mail[0]()
	}
	w.wires = slices.DeleteFunc(w.wires, func(l *wire) bool {
		_, inFlight := l.down.Next()
		return l.server.Done() && !inFlight
	})
}

func (l *wire) step() {
	w := l.world
	for packet, ok := l.up.Receive(w.time()); ok; packet, ok = l.up.Receive(w.time()) {
		l.captured = append(l.captured, packet)
		w.tell(l, func() { l.server.Receive(packet, w.now) })
	}
	if l.server.Deadline() <= w.now {
		w.tell(l, func() {})
	}
	for packet, ok := l.down.Receive(w.time()); ok; packet, ok = l.down.Receive(w.time()) {
		if err := l.client.Receive(packet, w.now); err != nil {
			w.t.Fatalf("the client refused a packet: %v", err)
		}
	}
	l.client.Flush(w.now)
}

func (l *wire) cut() { l.up.Down, l.down.Down = true, true }

func (l *wire) Send(envelope []byte) { l.down.Send(l.world.time(), envelope) }

func (l *wire) Claim(claim Claim) {
	l.world.post(func() {
		l.world.match.claimant = l
		l.world.channel.Claim(l, claim)
	})
}

func (l *wire) Ended(leave bool) { l.world.post(func() { l.world.channel.Ended(l, leave) }) }

func (*wire) Directions() *wirev1.Directions { return nil }

func (l *wire) Measured(_ quality.Reading, level quality.Level, _ bool) {
	l.level = level
	l.measured++
}

func (l *wire) Offer(batch Batch) {
	l.world.post(func() {
		if l.world.channel.Offer(l, batch.Messages) {
			l.world.tell(l, func() { l.server.Kept(batch) })
		}
	})
}

func (l *wire) Played(played *Played) {
	l.confirmed = max(l.confirmed, played.Position)
	l.world.match.Played(&owner.Played{Holder: theSeat, Session: played.Session, Position: played.Position})
	for _, input := range played.Inputs {
		input.Data = bytes.Clone(input.Data)
		l.inputs = append(l.inputs, input)
	}
}

func (w *world) wantDrops(reason telemetry.DropReason, want uint64) {
	w.t.Helper()
	if got := w.metrics.Drops.Value(reason); got != want {
		w.t.Errorf("%d drops for %v, want %d", got, reason, want)
	}
}

func (l *wire) wantClosed(reason wirev1.CloseReason) {
	l.world.t.Helper()
	l.world.until("the close", func() bool { return l.client.Goodbye != nil })
	if l.client.Reason() != reason {
		l.world.t.Fatalf("closed with %v, want %v", l.client.Reason(), reason)
	}
}
