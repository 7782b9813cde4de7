package load

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

const (
	// callTimeout gives up on one node, which may be frozen, and retryFor on all of them.
	callTimeout = 5 * time.Second
	retryFor    = 30 * time.Second
	retryPause  = 100 * time.Millisecond
	// parallelCalls bounds the API calls in flight.
	parallelCalls = 16
)

// api spreads calls over the nodes, and carries on when one of them dies.
type api struct {
	nodes []*apiclient.Client
	turn  atomic.Uint64
}

func newAPI(o *Options) *api {
	a := new(api)
	for _, url := range o.APIs {
		if o.HTTP == nil {
			a.nodes = append(a.nodes, apiclient.New(url, o.APIKey))
			continue
		}
		a.nodes = append(a.nodes, &apiclient.Client{
			Matches: rallyv1connect.NewMatchServiceClient(o.HTTP, url),
			Tickets: rallyv1connect.NewTicketServiceClient(o.HTTP, url),
		})
	}
	return a
}

// call runs f, which must be safe to repeat, until a node answers it.
func (a *api) call(ctx context.Context, f func(context.Context, *apiclient.Client) error) error {
	deadline, unreachable := time.Now().Add(retryFor), 0
	for turn := a.turn.Add(1); ; turn++ {
		attempt, cancel := context.WithTimeout(ctx, callTimeout)
		err := f(attempt, a.nodes[turn%uint64(len(a.nodes))])
		cancel()
		if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
			unreachable++
		} else {
			unreachable = 0
		}
		if err == nil || !transient(err) || unreachable == len(a.nodes) || time.Now().After(deadline) || !wait.Sleep(ctx, retryPause) {
			return err
		}
	}
}

func transient(err error) bool {
	code := connect.CodeOf(err)
	return code == connect.CodeUnavailable || code == connect.CodeDeadlineExceeded || code == connect.CodeAborted
}
