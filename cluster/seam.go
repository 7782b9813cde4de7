// Package cluster makes one service of many nodes: membership, placement, ownership, replication,
// failover and drain. It is wired by package rally, and is not meant to be used directly.
package cluster

import (
	"context"
	"log/slog"
	"net"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/store"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Config is what a node brings to the cluster.
type Config struct {
	// Self needs its name, addresses, place, limit and release. New fills in the rest.
	Self     *storev1.Member
	Games    []game.Definition
	Store    *store.Store
	Peers    net.Listener
	Logger   *slog.Logger
	Settings Settings
}

// Settings are the cluster's timings.
type Settings struct{}

// DefaultSettings returns the usual timings.
func DefaultSettings() Settings { return Settings{} }

// Cluster is one node's part in the cluster.
type Cluster struct{}

// Status describes a match. Result is nil while it is live.
type Status struct {
	Match  *storev1.Match
	Links  []*peerv1.PlayerLink
	Result *storev1.Result
}

// Node describes a member. Load is nil if it did not answer.
type Node struct {
	Member            *storev1.Member
	Matches, Standbys int
	Load              *peerv1.Load
}

// New starts to join the cluster. It does not wait for etcd.
func New(Config) (*Cluster, error) { return &Cluster{}, nil }

// Ready returns nil once the node has joined, and otherwise what it is waiting for.
func (c *Cluster) Ready() error { return ErrUnavailable }

// Drain moves the node's matches away. When ctx or the drain's deadline ends, so do those left.
func (c *Cluster) Drain(context.Context) error { return nil }

// DrainRequested is closed when the API asks this node to drain and exit.
func (c *Cluster) DrainRequested() <-chan struct{} { return nil }

// Close leaves the cluster.
func (c *Cluster) Close() {}

// CreateMatch places a match, and returns once it can be joined.
func (c *Cluster) CreateMatch(context.Context, string, *peerv1.Create) (*storev1.Match, error) {
	return nil, ErrUnavailable
}

// Status describes a live or ended match.
func (c *Cluster) Status(context.Context, string) (Status, error) { return Status{}, ErrUnavailable }

// EndMatch ends a match if it is live, and returns its result.
func (c *Cluster) EndMatch(context.Context, string) (*storev1.Result, error) {
	return nil, ErrUnavailable
}

// AddSeats takes a match id, an idempotency key and a party.
func (c *Cluster) AddSeats(context.Context, string, string, []*storev1.Seat) ([]*storev1.Seat, error) {
	return nil, ErrUnavailable
}

// RemoveSeat takes a match id and a player id.
func (c *Cluster) RemoveSeat(context.Context, string, string) error { return ErrUnavailable }

// Matches lists the live matches that this node has heard of, in no order.
func (c *Cluster) Matches() []*storev1.Match { return nil }

// Sync waits until this node has heard of all that etcd held when it was called.
func (c *Cluster) Sync(context.Context) error { return ErrUnavailable }

// Members lists the nodes by name.
func (c *Cluster) Members() []*storev1.Member { return nil }

// Nodes lists the nodes by name, with their load.
func (c *Cluster) Nodes(context.Context) ([]Node, error) { return nil, ErrUnavailable }

// DrainNode asks the node with a name to drain and exit.
func (c *Cluster) DrainNode(context.Context, string) error { return ErrUnavailable }

// Endpoints lists the nodes whose public addresses belong in a match's tokens, the owner first.
func (c *Cluster) Endpoints(*storev1.Match) []*storev1.Member { return nil }
