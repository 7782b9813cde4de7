package web

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"

	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const (
	maxRequestBytes = 4 << 10
	routeTimeout    = 20 * time.Second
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
	// Queue is a matchmaker queue for arena that starts a match for one player, and backfills it.
	Queue string
	// Seats is how many players a match has once the bots are in.
	Seats int
	Log   *slog.Logger
}

type play struct {
	config PlayConfig
	api    *devAPI
}

// playRequest is the body of every route.
type playRequest struct {
	MatchID string `json:"matchId"`
}

// hosts says where a match runs.
type hosts struct {
	Node    string `json:"node"`
	Standby string `json:"standby"`
}

// Play serves the arena page at /, and the routes behind its fault buttons. Bots come to the queue's
// matches from when the page is first opened, until ctx ends. The routes need no key and can kill
// nodes, so it must listen on loopback, under rally dev alone.
func Play(ctx context.Context, config PlayConfig) http.Handler {
	p := &play{config: config, api: newDevAPI(config.Cluster.APIs, config.APIKey)}
	files := page("play")
	startBots := sync.OnceFunc(func() { go newBots(ctx, config, p.api).watch() })
	mux := http.NewServeMux()
	mux.Handle("GET /", files)
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		startBots()
		files.ServeHTTP(w, r)
	})
	mux.Handle("POST /dev/hosts", ownPageOnly(route(p.hosts)))
	mux.Handle("POST /dev/kill", ownPageOnly(route(p.kill)))
	mux.Handle("POST /dev/drain", ownPageOnly(route(p.drain)))
	return mux
}

func (p *play) hosts(ctx context.Context, request playRequest) (hosts, error) {
	match, err := p.api.match(ctx, request.MatchID)
	return hosts{Node: match.GetNode(), Standby: match.GetStandby()}, err
}

func (p *play) kill(ctx context.Context, request playRequest) (hosts, error) {
	at, err := p.hosts(ctx, request)
	if err != nil {
		return at, err
	}
	return at, p.config.Cluster.Kill(at.Node)
}

func (p *play) drain(ctx context.Context, request playRequest) (hosts, error) {
	at, err := p.hosts(ctx, request)
	if err != nil {
		return at, err
	}
	_, err = call(ctx, p.api.Cluster.DrainNode, &rallyv1.DrainNodeRequest{Name: at.Node})
	return at, err
}

// route turns a function into a handler that takes and gives JSON.
func route[Reply any](serve func(context.Context, playRequest) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request playRequest
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&request); err != nil {
			http.Error(w, "bad request body: "+err.Error(), http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), routeTimeout)
		defer cancel()
		reply, err := serve(ctx, request)
		if err != nil {
			writeError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // It fails only if the page has gone.
	}
}

func writeError(w http.ResponseWriter, err error) {
	status, message := http.StatusServiceUnavailable, err.Error()
	if refusal, ok := errors.AsType[*connect.Error](err); ok {
		message = refusal.Message()
		switch refusal.Code() {
		case connect.CodeInvalidArgument:
			status = http.StatusBadRequest
		case connect.CodeNotFound:
			status = http.StatusNotFound
		default:
		}
	}
	http.Error(w, message, status)
}
