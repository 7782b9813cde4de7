// Package etcdconn is the connection under etcd's client. It replaces the client's own, which sends
// a frozen member its share of the requests, logs in for every stream, and resumes its watches on
// whatever answers at the old address.
//
// A request may reach etcd more than once, so every write must be conditional or harmless to repeat.
package etcdconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"

	"github.com/rally/rally/internal/telemetry"
)

// SettleTime is how long a connection must have lasted for a Settled request. It is several times
// the longest pause between dials, so by then every node that can reach etcd has.
const SettleTime = 2 * time.Second

// Config says how to reach etcd. Only Endpoints and ProbeKey are required.
type Config struct {
	// Endpoints are URLs or HOST:PORTs, one for each member.
	Endpoints []string
	TLS       *tls.Config
	User      string
	// Password is called for each login.
	Password func() (string, error)
	// ProbeKey is read to find out whether a member answers.
	ProbeKey string
	Metrics  *telemetry.Metrics
	Log      *slog.Logger
}

// Conn is a client for etcd's keys, leases and watches.
type Conn struct {
	clientv3.KV
	clientv3.Lease
	watcher clientv3.Watcher

	config  Config
	members []*member
	login   *login
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	// suspicion cuts short the wait for the next round of probes.
	suspicion chan struct{}

	// mu also guards the members' fields.
	mu sync.Mutex
	// route is nil until a member has answered, and while the last one's connection is lost.
	route *route
	// routed is closed and replaced when there is a new route.
	routed  chan struct{}
	session session
}

// route is the member that takes the requests, for as long as it does.
type route struct {
	context.Context
	end    context.CancelFunc
	member *member
	// settled is its session's.
	settled time.Time
}

// session is a stretch of time in which the same etcd has answered. When no connection that was
// known to lead there answers any more, it may have been restored or replaced.
type session struct {
	context.Context
	end context.CancelFunc
	// answered is false until the first member has.
	answered bool
	// settled is when Settled requests may go. It is zero in the first session.
	settled time.Time
}

// Dial starts to connect, and does not wait.
func Dial(config Config) (*Conn, error) {
	config.Metrics, config.Log = cmp.Or(config.Metrics, new(telemetry.Metrics)), cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	c := &Conn{config: config, suspicion: make(chan struct{}, 1), routed: make(chan struct{})}
	c.life, c.end = context.WithCancel(context.Background())
	c.session.Context, c.session.end = context.WithCancel(c.life)
	c.login = &login{conn: c}
	base, calls := clientv3.NewCtxClient(c.life), caller{c}
	c.KV = clientv3.NewKVFromKVClient(etcdserverpb.NewKVClient(calls), base)
	c.Lease = clientv3.NewLeaseFromLeaseClient(etcdserverpb.NewLeaseClient(calls), base, probeTimeout)
	c.watcher = clientv3.NewWatchFromWatchClient(etcdserverpb.NewWatchClient(calls), base)
	for _, endpoint := range config.Endpoints {
		m, err := newMember(endpoint, config.TLS, c.reconnecting)
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c.members = append(c.members, m)
	}
	c.running.Go(c.monitor)
	return c, nil
}

// Close fails every request and ends every watch.
func (c *Conn) Close() error {
	c.end()
	_, _ = c.watcher.Close(), c.Lease.Close() // They report only that they were cancelled.
	c.running.Wait()
	var err error
	for _, m := range c.members {
		err = errors.Join(err, m.conn.Close())
	}
	return err
}

// Watch is etcd's. It follows the requests from member to member.
func (c *Conn) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	// Watches with the same metadata share a stream, and etcd checks each new one against the token
	// that the stream began with.
	return c.watcher.Watch(metadata.AppendToOutgoingContext(ctx, "rally-login", strconv.Itoa(c.login.current().number)), key, options...)
}

// Session ends when the etcd that answers may no longer be the one that answers now. It ends before
// anything is sent to the next.
func (c *Conn) Session() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session.Context
}

type settledKey struct{}

// Settled makes requests wait until the session has lasted for SettleTime, unless it is the first.
func Settled(ctx context.Context) context.Context { return context.WithValue(ctx, settledKey{}, true) }

// IsSettled reports whether a Settled request would go at once.
func (c *Conn) IsSettled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !time.Now().Before(c.session.settled)
}

// Down reports whether every member has just refused a connection.
func (c *Conn) Down() bool {
	return !slices.ContainsFunc(c.members, func(m *member) bool { return m.conn.GetState() != connectivity.TransientFailure })
}

// Endpoints are those that were dialled.
func (c *Conn) Endpoints() []string { return c.config.Endpoints }

// Cause tells why a member does not answer, such as a bad certificate, which a time-out hides.
func (c *Conn) Cause() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		if m.failure != nil {
			return m.failure
		}
	}
	return errors.New("no answer")
}
