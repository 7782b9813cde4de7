package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

const (
	retryDelay = 100 * time.Millisecond
	// anyNode stands in for the address, which Do picks for each request.
	anyNode = "http://127.0.0.1"
)

// devAPI calls the public API on the nodes in turn, since the player may have just killed one.
type devAPI struct {
	urls func() []string
	key  string
	turn atomic.Uint32
}

// Do implements connect.HTTPClient.
func (a *devAPI) Do(request *http.Request) (*http.Response, error) {
	urls := a.urls()
	if len(urls) == 0 {
		return nil, errors.New("no node is running")
	}
	node, err := url.Parse(urls[a.turn.Add(1)%uint32(len(urls))])
	if err != nil {
		return nil, err
	}
	request.URL.Scheme, request.URL.Host, request.Host = node.Scheme, node.Host, node.Host
	return http.DefaultClient.Do(request)
}

func (a *devAPI) matches() rallyv1connect.MatchServiceClient {
	return rallyv1connect.NewMatchServiceClient(a, anyNode)
}

func (a *devAPI) tickets() rallyv1connect.TicketServiceClient {
	return rallyv1connect.NewTicketServiceClient(a, anyNode)
}

func (a *devAPI) cluster() rallyv1connect.ClusterServiceClient {
	return rallyv1connect.NewClusterServiceClient(a, anyNode)
}

// match returns a match that has not ended.
func (a *devAPI) match(ctx context.Context, id string) (*rallyv1.Match, error) {
	reply, err := call(ctx, a, a.matches().GetMatch, &rallyv1.GetMatchRequest{MatchId: id})
	if reply.GetMatch().GetState() == rallyv1.MatchState_MATCH_STATE_ENDED {
		return nil, connect.NewError(connect.CodeNotFound, errors.New("the match has ended"))
	}
	return reply.GetMatch(), err
}

// call makes an idempotent call, and repeats it while the cluster is unavailable.
func call[In, Out any](
	ctx context.Context, api *devAPI,
	method func(context.Context, *connect.Request[In]) (*connect.Response[Out], error), message *In,
) (*Out, error) {
	for {
		request := connect.NewRequest(message)
		request.Header().Set("Authorization", "Bearer "+api.key)
		response, err := method(ctx, request)
		if err == nil {
			return response.Msg, nil
		}
		// An error that no node sent is a broken connection, whatever its code.
		refused := connect.IsWireError(err) && connect.CodeOf(err) != connect.CodeUnavailable
		if refused || !pause(ctx, retryDelay) {
			return nil, err
		}
	}
}

// pause waits, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
