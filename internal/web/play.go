package web

import (
	"context"
	"log/slog"
	"net/http"
)

// DevCluster is what the arena page needs from rally dev, beyond the public API.
type DevCluster interface {
	// APIs lists the API URLs of the nodes that are running now.
	APIs() []string
	// RunBot plays arena over UDP with a seat's token, until the match or ctx ends.
	RunBot(ctx context.Context, token string) error
	// Kill ends a node's process at once, as a crash would.
	Kill(node string) error
}

// PlayConfig wires the arena page to a cluster.
type PlayConfig struct {
	Cluster DevCluster
	APIKey  string
	// Queue is a matchmaker queue for arena, with backfill, whose matches have Seats seats.
	Queue string
	Seats int
	Log   *slog.Logger
}

// Play serves the arena page at /, and the routes behind it. Its bots stop when ctx ends.
// The routes need no key and can kill nodes, so it must listen on loopback, under rally dev alone.
func Play(_ context.Context, _ PlayConfig) http.Handler {
	return page("play")
}
