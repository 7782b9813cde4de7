// Package client joins a Rally match from Go.
package client

import (
	"context"
	"errors"
	"time"

	"github.com/rally/rally/game"
)

// Client is one seat, or one spectator, in a match. Its methods are safe for concurrent use.
type Client struct{}

// Option changes how Join connects.
type Option func(*Client)

// Transport is a way to reach the cluster.
type Transport uint8

// The transports. Auto prefers UDP and falls back to WebSocket.
const (
	Auto Transport = iota
	UDP
	WebSocket
)

// WithTransport limits the client to one transport.
func WithTransport(Transport) Option { return nil }

// Why a client failed.
var (
	ErrBadToken     = errors.New("bad token")
	ErrExpired      = errors.New("token expired")
	ErrSeatGone     = errors.New("seat gone")
	ErrReplaced     = errors.New("replaced")
	ErrMatchOver    = errors.New("match over")
	ErrWrongVersion = errors.New("wrong version")
	ErrUnreachable  = errors.New("unreachable")
	ErrBacklog      = errors.New("backlog")
)

// Info describes the match and this client's place in it.
type Info struct {
	MatchID, Game, PlayerID, Node string
	Seat                          game.Seat
	Team, TickRate, MaxSeats      int
	Seed, Epoch                   uint64
	Params                        []byte
	Transport                     Transport
}

// Stats counts what a client has done.
type Stats struct {
	Quality                                                       Quality
	Resumes, Resyncs, HashMismatches                              uint64
	InputsSent, InputsMissed, Snapshots, BytesSent, BytesReceived uint64
}

// Join takes the seat that a token names.
func Join(context.Context, string, ...Option) (*Client, error) { return nil, errors.ErrUnsupported }

// Next waits for the next update. After the last it returns io.EOF, or why the client failed.
func (c *Client) Next(context.Context) (Update, error) { return nil, errors.ErrUnsupported }

// Poll is Next without waiting.
func (c *Client) Poll() (Update, bool) { return nil, false }

// SetInput sets the input that is sent for every tick from now on.
func (c *Client) SetInput([]byte) error { return nil }

// Send queues a reliable command, and returns its number.
func (c *Client) Send([]byte) (uint64, error) { return 0, nil }

// Info describes the match.
func (c *Client) Info() Info { return Info{} }

// Stats returns the counters.
func (c *Client) Stats() Stats { return Stats{} }

// Status returns the current state.
func (c *Client) Status() Status { return Status{} }

// Leave gives up the seat, once pending commands are in.
func (c *Client) Leave(context.Context) error { return nil }

// Close drops the link. The seat is held for a while, and the token can join again.
func (c *Client) Close() {}

func (c *Client) unconfirmed() (*Snapshot, [][]byte) { return nil, nil }
func (c *Client) show() (_, _ *Snapshot, _ float64)  { return nil, nil, float64(time.Duration(0)) }

// Lockstep steps a game from the frames of a lockstep match, and reports its hashes.
type Lockstep struct{}

// NewLockstep prepares to step the match that c has joined.
func NewLockstep(*Client, game.Definition) *Lockstep { return nil }

// Apply takes a Frame or Checkpoint, and ignores other updates.
func (l *Lockstep) Apply(Update) error { return nil }

// State is the game after the last frame. It is nil before the first checkpoint.
func (l *Lockstep) State() game.State { return nil }

// Tick is the tick of State.
func (l *Lockstep) Tick() uint64 { return 0 }
