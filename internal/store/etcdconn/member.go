package etcdconn

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/stats"
)

// member is one endpoint of etcd.
type member struct {
	endpoint string
	conn     *grpc.ClientConn

	// changes counts the times that its socket has opened or closed.
	changes int
	// trusted means that its present socket is known to lead to the session's etcd.
	trusted bool
	// failure is why it did not answer its last probe, if that is known.
	failure error
}

func newMember(endpoint string, secure *tls.Config, reconnecting func(*member)) (*member, error) {
	scheme, address, isURL := strings.Cut(endpoint, "://")
	if !isURL {
		scheme, address = "", endpoint
	}
	address, _, _ = strings.Cut(address, "/")
	transport := insecure.NewCredentials()
	if scheme == "https" || scheme == "" && secure != nil {
		transport = credentials.NewTLS(secure)
	}
	m := &member{endpoint: endpoint}
	var err error
	m.conn, err = grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(transport),
		grpc.WithStatsHandler(socketEvents(func() { reconnecting(m) })),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		// These close the socket of a member that has vanished, so that its address is looked up again.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 3 * time.Second}),
		// gRPC's own back-off grows to two minutes, and would stretch every outage.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: SettleTime / 5},
			MinConnectTimeout: 5 * time.Second,
		}))
	if err != nil {
		return nil, fmt.Errorf("etcd endpoint %q: %w", endpoint, err)
	}
	return m, nil
}

// socketEvents is called when a socket has closed, and before a new one carries a request.
type socketEvents func()

func (changed socketEvents) HandleConn(context.Context, stats.ConnStats)               { changed() }
func (socketEvents) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (socketEvents) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (socketEvents) HandleRPC(context.Context, stats.RPCStats)                         {}

// reconnecting keeps requests off a member until its new socket has been probed.
func (c *Conn) reconnecting(m *member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m.changes++
	m.trusted = false
	if c.route != nil && c.route.member == m {
		c.route.end()
		c.route = nil
		c.suspect()
	}
}
