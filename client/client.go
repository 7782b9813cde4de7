package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/client/internal/machine"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/dial"
)

// Client is one seat, or one spectator, in a match. Its methods are safe for concurrent use, but
// only one goroutine should read its updates.
type Client struct {
	began time.Time
	// joined is closed once the client is seated or has failed.
	joined chan struct{}
	// readable holds a signal while there may be an update.
	readable chan struct{}

	mu      sync.Mutex
	machine *machine.Machine
	links   links
	updates updates
	timer   *time.Timer
	// wakeAt is when the timer fires.
	wakeAt          time.Duration
	seated, stopped bool
	// viewTick is the tick on screen. Once an Interpolator has said, snapshots no longer set it.
	viewTick     uint64
	interpolates bool
	// input is the last that was set, in the app's own schema, if it has one.
	input []byte
}

// Join takes the seat that a token names, and returns once the server has granted it. The context
// bounds only that. Call Close or Leave when done.
func Join(ctx context.Context, seatToken string, options ...Option) (*Client, error) {
	seat, err := token.Parse(seatToken)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadToken, err)
	}
	config := config{settings: link.DefaultSettings()}
	for _, option := range options {
		option(&config)
	}
	if config.settings.Only == transport.WebTransport && dial.WebTransport == nil {
		return nil, errNoWebTransport
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c := &Client{began: time.Now(), joined: make(chan struct{}), readable: make(chan struct{}, 1), timer: time.NewTimer(0)}
	c.links = links{client: c, seat: seat, options: config.dial, open: map[link.ID]*socket{}}
	c.updates.trace, c.updates.requests = snapshot.Trace(ctx), requests{}
	c.updates.translator.own, err = sim.SchemaOf(&game.Definition{Schema: config.schema})
	if err != nil {
		return nil, err
	}
	c.machine = machine.New(config.settings, seat.Endpoints, &c.links, &c.updates, rand.Uint64()) //nolint:gosec // A session id is no secret.
	c.machine.Start(c.lock())
	c.unlock()
	go c.keepTime()

	select {
	case <-ctx.Done():
		c.Close()
		return nil, ctx.Err()
	case <-c.joined:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.machine.Welcome() == nil {
		return nil, c.machine.Status().Err
	}
	return c, nil
}

// lock begins a call to the machine, and returns the time for it.
func (c *Client) lock() time.Duration {
	c.mu.Lock()
	now := time.Since(c.began)
	c.updates.now = c.began.Add(now)
	return now
}

// unlock acts on what the call has changed.
func (c *Client) unlock() {
	if c.updates.retranslate && c.updates.translator.own != nil {
		c.updates.retranslate = false
		// It fails only for a spectator, who has no input.
		_ = c.machine.SetInput(c.updates.translator.inputToServer(c.input), c.viewTick)
	}
	// A timer that fires too soon only sets itself again, which is cheaper than moving it each time.
	if deadline := c.machine.Deadline(); deadline < c.wakeAt {
		c.wakeAt = deadline
		c.timer.Reset(deadline - c.updates.now.Sub(c.began))
	}
	stopped := c.machine.Status().State.Final()
	if !c.seated && (stopped || c.machine.Welcome() != nil) {
		c.seated = true
		close(c.joined)
	}
	if stopped && !c.stopped {
		c.stopped = true
		c.timer.Reset(0)
	}
	readable := stopped || c.updates.len() > 0
	c.mu.Unlock()
	if readable {
		select {
		case c.readable <- struct{}{}:
		default:
		}
	}
}

func (c *Client) keepTime() {
	for stopped := false; !stopped; {
		<-c.timer.C
		now := c.lock()
		c.machine.Woke(c.wakeAt, now)
		c.wakeAt, stopped = math.MaxInt64, c.stopped
		c.unlock()
	}
}

// Next waits for the next update. After the last, which is a Status, it returns io.EOF if the
// client closed, and otherwise why it failed.
//
// An app that stops reading loses only old snapshots. Events wait for it, on the server in the end,
// and a Resync tells if there were too many.
func (c *Client) Next(ctx context.Context) (Update, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if update, err := c.pop(); update != nil || err != nil {
			return update, err
		}
		select {
		case <-ctx.Done():
		case <-c.readable:
		}
	}
}

// Poll is Next without the wait, for a game loop. It reports false if there is no update.
func (c *Client) Poll() (Update, bool) {
	update, _ := c.pop()
	return update, update != nil
}

func (c *Client) pop() (Update, error) {
	c.mu.Lock()
	busy := c.updates.Busy()
	update := c.updates.pop()
	if snapshot, ok := update.(*Snapshot); ok && !c.interpolates {
		c.viewTick = snapshot.Tick
	}
	var err error
	if update == nil && c.stopped {
		err = cmp.Or(c.machine.Status().Err, io.EOF)
	}
	c.mu.Unlock()
	if event, ok := update.(Event); ok && c.updates.trace.Event != nil {
		c.updates.trace.Event(event.Payload)
	}
	if busy {
		c.machine.Deliver(c.lock())
		c.unlock()
	}
	return update, err
}

// SetInput copies the input that is sent for every tick from now on. An empty one stops them. An
// input that is replaced before the next tick is never sent, so use Send for what must arrive.
//
// The input carries the tick on screen, for lag compensation: that of the last
// Interpolator.Sample, or in an app without one, of the last snapshot read.
func (c *Client) SetInput(input []byte) error {
	c.lock()
	defer c.unlock()
	if c.updates.translator.own != nil {
		c.input = append(c.input[:0], input...)
	}
	return c.machine.SetInput(c.updates.translator.inputToServer(input), c.viewTick)
}

// Send copies and queues a reliable command, which the game gets once and in order. It does not
// wait, and works while reconnecting too. The number identifies the command in a Rejected.
func (c *Client) Send(command []byte) (number uint64, err error) {
	now := c.lock()
	defer c.unlock()
	return c.machine.Send(command, now)
}

// leavePoll is how often Leave looks whether the last commands are in.
const leavePoll = 10 * time.Millisecond

// Leave waits for pending commands to commit, gives up the seat and closes the client. If ctx ends
// first, it does the same at once and returns the context's error.
func (c *Client) Leave(ctx context.Context) error {
	for {
		now := c.lock()
		status := c.machine.Status()
		ready := status.State.Final() || (status.State == link.Connected && c.machine.Backlog() == 0)
		late := ctx.Err()
		var closing []dial.Conn
		if ready || late != nil {
			closing = c.links.conns()
			c.machine.Close(true, now)
		}
		c.unlock()
		if ready {
			// The app may exit next, and a WebSocket writes in the background.
			for _, conn := range closing {
				conn.Wait(ctx)
			}
			return status.Err
		}
		if late != nil {
			return late
		}
		time.Sleep(leavePoll)
	}
}

// Close drops the link, and commands that have not committed may be lost. The server holds the
// seat for a while, and the token can join again.
func (c *Client) Close() {
	c.machine.Close(false, c.lock())
	c.unlock()
}
