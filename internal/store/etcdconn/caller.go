package etcdconn

import (
	"context"
	"errors"
	"io"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rally/rally/internal/base/wait"
)

// errTryAgain has the code on which etcd's client opens a stream anew.
var errTryAgain = status.Error(codes.Unavailable, "the request must go to etcd again")

// caller is the grpc.ClientConnInterface that etcd's client is given.
type caller struct{ *Conn }

// attempt is one try at a request, on one route.
type attempt struct {
	// Context ends with the caller's, or with the route.
	context.Context
	end    context.CancelFunc
	caller context.Context
	conn   *Conn
	route  *route
	token  token
}

// Invoke repeats a request until it is answered or ctx ends.
func (c caller) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	for {
		a, err := c.begin(ctx, method)
		if err != nil {
			return err
		}
		slow := time.AfterFunc(slowAfter, c.suspect)
		err = a.route.member.conn.Invoke(a, method, request, reply, append(options, a.credentials())...)
		slow.Stop()
		a.end()
		if err = a.judge(err); !errors.Is(err, errTryAgain) {
			return err
		}
	}
}

// NewStream waits until a member takes the stream or ctx ends.
func (c caller) NewStream(ctx context.Context, description *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	for {
		a, err := c.begin(ctx, method)
		if err != nil {
			return nil, err
		}
		opened, err := a.route.member.conn.NewStream(a, description, method, append(options, a.credentials())...)
		if err == nil {
			return stream{opened, a}, nil
		}
		a.end()
		if err = a.judge(err); !errors.Is(err, errTryAgain) {
			return nil, err
		}
	}
}

// begin waits for a route and a token.
func (c *Conn) begin(ctx context.Context, method string) (*attempt, error) {
	a := &attempt{caller: ctx, conn: c}
	var err error
	if a.route, err = c.awaitRoute(ctx); err != nil {
		return nil, status.FromContextError(err).Err()
	}
	if method != etcdserverpb.Auth_Authenticate_FullMethodName {
		if a.token, err = c.login.await(ctx); err != nil {
			return nil, err
		}
	}
	a.Context, a.end = context.WithCancel(ctx)
	unbind := context.AfterFunc(a.route, a.end)
	context.AfterFunc(a.Context, func() { unbind() })
	return a, nil
}

func (c *Conn) awaitRoute(ctx context.Context) (*route, error) {
	for ctx.Err() == nil && c.life.Err() == nil {
		c.mu.Lock()
		current, routed := c.route, c.routed
		c.mu.Unlock()
		switch {
		case current == nil:
			select {
			case <-routed:
			case <-ctx.Done():
			case <-c.life.Done():
			}
		case ctx.Value(settledKey{}) != nil && time.Now().Before(current.settled):
			wait.Sleep(ctx, time.Until(current.settled))
		default:
			return current, nil
		}
	}
	return nil, errors.Join(ctx.Err(), c.life.Err())
}

func (a *attempt) credentials() grpc.CallOption {
	return grpc.PerRPCCredentials(bearer{a.token.value, a.route})
}

// judge gives errTryAgain for an error that another try may not meet.
func (a *attempt) judge(err error) error {
	switch {
	case err == nil || a.caller.Err() != nil:
		return err
	case a.route.Err() != nil:
	case a.conn.config.User != "" && refusesToken(err):
		a.conn.login.forget(a.token)
	case status.Code(err) == codes.Unavailable:
		a.conn.suspect()
		wait.Sleep(a.caller, retryPause)
	default:
		return err
	}
	return errTryAgain
}

// stream ends when its route does, in such a way that etcd's client opens another.
type stream struct {
	grpc.ClientStream
	attempt *attempt
}

func (s stream) SendMsg(message any) error {
	if err := s.ClientStream.SendMsg(message); !errors.Is(err, io.EOF) {
		return err
	}
	return nil // RecvMsg tells why the stream has ended.
}

func (s stream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err != nil {
		s.attempt.end()
	}
	return s.attempt.judge(err)
}

// bearer adds the token to a request. gRPC asks it once the socket is chosen, which makes that the
// place to keep a request off a socket that has replaced its route's.
type bearer struct {
	value string
	route *route
}

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	switch {
	case b.route != nil && b.route.Err() != nil:
		return nil, errTryAgain
	case b.value == "":
		return nil, nil
	}
	return map[string]string{rpctypes.TokenFieldNameGRPC: b.value}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
