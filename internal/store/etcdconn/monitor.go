package etcdconn

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/rally/rally/internal/base/wait"
)

const (
	// probeEvery also keeps the token in use on every member, each of which would forget an idle one.
	probeEvery = time.Second
	// slowAfter is how long a request waits before the members are probed.
	slowAfter = 50 * time.Millisecond
	// maxLag is how far behind the quickest member another may answer. The comparison tells one frozen
	// member from a slow etcd, where a second copy of each request would only add to the load.
	maxLag       = 150 * time.Millisecond
	probeTimeout = 5 * time.Second
	retryPause   = 50 * time.Millisecond
)

// answer is a member's reply to a probe, on the socket that it had after so many changes.
type answer struct {
	member  *member
	changes int
}

func (c *Conn) suspect() {
	select {
	case c.suspicion <- struct{}{}:
	default:
	}
}

func (c *Conn) monitor() {
	for {
		c.choose(c.probeAll())
		if !wait.Sleep(c.life, retryPause) {
			return
		}
		select {
		case <-c.suspicion:
		case <-time.After(probeEvery):
		case <-c.life.Done():
			return
		}
	}
}

// probeAll returns the answers that came in time, the quickest first.
func (c *Conn) probeAll() (answers []answer) {
	ctx, cancel := context.WithTimeout(c.life, probeTimeout)
	defer cancel()
	outcomes := make(chan *answer)
	for _, m := range c.members {
		go func() { outcomes <- c.probe(ctx, m) }()
	}
	for range c.members {
		if got := <-outcomes; got != nil {
			answers = append(answers, *got)
			if len(answers) == 1 {
				defer time.AfterFunc(maxLag, cancel).Stop()
			}
		}
	}
	return answers
}

// probe returns nil if ctx ends first. It is a read that needs a quorum, so a refusal of the user is an answer too.
func (c *Conn) probe(ctx context.Context, m *member) *answer {
	for {
		c.mu.Lock()
		sent, trusted := answer{m, m.changes}, m.trusted
		c.mu.Unlock()
		var token bearer
		if trusted {
			token.value = c.login.current().value
		}
		_, err := etcdserverpb.NewKVClient(m.conn).Range(ctx,
			&etcdserverpb.RangeRequest{Key: []byte(c.config.ProbeKey), CountOnly: true}, grpc.PerRPCCredentials(token))
		if ctx.Err() != nil {
			return nil
		}
		answered := err == nil || refusesToken(err) || errors.Is(rpctypes.Error(err), rpctypes.ErrPermissionDenied)
		c.mu.Lock()
		sameSocket := m.changes == sent.changes
		m.failure = nil
		if !answered {
			m.failure = plainly(err)
		}
		c.mu.Unlock()
		switch {
		case answered && sameSocket:
			return &sent
		case !answered && !wait.Sleep(ctx, retryPause):
			return nil
		}
	}
}

// plainly strips gRPC's wrapping from an error.
func plainly(err error) error {
	cause := status.Convert(err).Message()
	if _, inner, found := strings.Cut(cause, `"transport: `); found {
		cause = strings.TrimSuffix(strings.TrimPrefix(inner, "Error while dialing: "), `"`)
	}
	return errors.New(cause)
}

// choose keeps the route if its member answered, and otherwise moves it to one that did.
func (c *Conn) choose(answers []answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	answers = slices.DeleteFunc(answers, func(a answer) bool { return a.changes != a.member.changes })
	c.config.Metrics.EtcdSilentEndpoints.Set(len(c.members) - len(answers))
	if len(answers) == 0 {
		// Behind a proxy, etcd can be replaced while the socket stays.
		c.login.forget(c.login.current())
		c.suspect()
		return
	}
	if !slices.ContainsFunc(answers, func(a answer) bool { return a.member.trusted }) {
		c.beginSession()
	}
	for _, a := range answers {
		a.member.trusted = true
	}
	former := c.route
	if former != nil && former.Err() == nil && slices.ContainsFunc(answers, func(a answer) bool { return a.member == former.member }) {
		return
	}
	c.route = &route{member: answers[0].member, settled: c.session.settled}
	c.route.Context, c.route.end = context.WithCancel(c.session.Context)
	close(c.routed)
	c.routed = make(chan struct{})
	if former != nil {
		former.end()
		c.config.Log.Debug("an etcd member is behind the others", "endpoint", former.member.endpoint, "using", c.route.member.endpoint)
	}
}

func (c *Conn) beginSession() {
	if !c.session.answered {
		c.session.answered = true
		return
	}
	for _, m := range c.members {
		m.trusted = false
	}
	// A restored etcd does not refuse a token from its future. It waits for that future to come.
	c.login.forget(c.login.current())
	c.session.end()
	c.session.Context, c.session.end = context.WithCancel(c.life)
	c.session.settled = time.Now().Add(SettleTime)
}
