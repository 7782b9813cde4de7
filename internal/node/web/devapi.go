package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/base/wait"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const (
	retryDelay = 100 * time.Millisecond
	// anyNode stands in for the address, which Do picks for each request.
	anyNode = "http://127.0.0.1"
)

// devAPI calls the public API on the nodes in turn, since the player may have just killed one.
type devAPI struct {
	*apiclient.Client
	urls func() []string
	key  string
	turn atomic.Uint32
}

func newDevAPI(urls func() []string, key string) *devAPI {
	a := &devAPI{urls: urls, key: key}
	a.Client = apiclient.Over(a, anyNode)
	return a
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
	request.Header.Set("Authorization", "Bearer "+a.key)
	return http.DefaultClient.Do(request)
}

// match returns a match that has not ended.
func (a *devAPI) match(ctx context.Context, id string) (*rallyv1.Match, error) {
	reply, err := call(ctx, a.Matches.GetMatch, &rallyv1.GetMatchRequest{MatchId: id})
	if reply.GetMatch().GetState() == rallyv1.MatchState_MATCH_STATE_ENDED {
		return nil, connect.NewError(connect.CodeNotFound, errors.New("the match has ended"))
	}
	return reply.GetMatch(), err
}

// call makes an idempotent call, and repeats it while the cluster is unavailable.
func call[In, Out any](
	ctx context.Context, method func(context.Context, *connect.Request[In]) (*connect.Response[Out], error), message *In,
) (*Out, error) {
	for {
		response, err := method(ctx, connect.NewRequest(message))
		if err == nil {
			return response.Msg, nil
		}
		// An error that no node sent is a broken connection, whatever its code.
		refused := connect.IsWireError(err) && connect.CodeOf(err) != connect.CodeUnavailable
		if refused || !wait.Sleep(ctx, retryDelay) {
			return nil, err
		}
	}
}
