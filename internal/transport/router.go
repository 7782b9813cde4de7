package transport

import (
	"context"
	"crypto/sha256"
	"encoding/binary"

	"github.com/rally/rally/internal/auth/token"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Router knows where matches and nodes are.
type Router interface {
	// Route finds a match. It is asked once for each handshake with a genuine token, off the
	// socket's goroutine, and may block until ctx ends.
	Route(ctx context.Context, matchID string) Route
	// RouteStandby is Route for a standby link to the node with an id. It does not wait.
	RouteStandby(matchID string, standbyID uint64) Route
	// Live reports whether a match is going on, on any node.
	Live(matchID string) bool
	// RelayAddr gives the Route.RelayAddr of the live node with a tag. It is asked for each
	// relayed datagram, so it must not block.
	RelayAddr(NodeTag) (string, bool)
}

// Route is where a match is.
type Route struct {
	Place Place
	// Public is the owner's public endpoint, when the match is Elsewhere. A client is redirected
	// if that differs from this node's, and is relayed if not.
	Public token.Endpoint
	// RelayAddr is the HOST:PORT of the owner's relay socket, when the match is Elsewhere.
	RelayAddr string
	// EndReason is why the match Ended, if that is known.
	EndReason string
}

// Accepted is the status that grants a request for a link, with or without a standby's id.
func Accepted(standbyID uint64) wirev1.OpenStatus {
	if standbyID != 0 {
		return wirev1.OpenStatus_OPEN_STATUS_STANDING_BY
	}
	return wirev1.OpenStatus_OPEN_STATUS_ACCEPTED
}

// RedirectError is how a dial ends when the match is Elsewhere, at a public endpoint of its own.
type RedirectError struct{ To token.Endpoint }

func (e *RedirectError) Error() string { return "the match is on another node" }

// Place is the answer to where a match is.
type Place uint8

const (
	// Unknown means that this node cannot tell just now. The client tries again.
	Unknown Place = iota
	// Here means that this node owns the match.
	Here
	// Elsewhere means that another node does.
	Elsewhere
	// Ended means that the match is over, or that the store surely has no record of it.
	Ended
	// Stuck means that the match is parked, and no node can wake it.
	Stuck
)

// NodeTag is how a connection id names its owner.
type NodeTag uint32

// TagOf gives the tag of the node with a name.
func TagOf(name string) NodeTag {
	sum := sha256.Sum256([]byte(name))
	return NodeTag(binary.BigEndian.Uint32(sum[:]))
}
