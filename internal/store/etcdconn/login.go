package etcdconn

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/status"

	"github.com/rally/rally/internal/base/wait"
)

const (
	// loginGap is the least time between logins. Each costs etcd a bcrypt hash, won or lost.
	loginGap = time.Second
	// refusalLife is how long requests fail with a refused login's error before another is tried.
	refusalLife = 3 * time.Second
)

// token is the outcome of a login. It has no value if etcd wants none.
type token struct {
	value string
	// number counts the logins, from 1.
	number int
}

// login keeps one token for all requests, until etcd refuses it.
type login struct {
	conn   *Conn
	shared singleflight.Group

	mu    sync.Mutex
	token token
	valid bool
	// refusal is the error of the login that was last tried.
	refusal error
	tried   time.Time
}

func refusesToken(err error) bool {
	err = rpctypes.Error(err)
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}

func (l *login) current() token {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.token
}

// forget does nothing if the token has been replaced already.
func (l *login) forget(stale token) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.token.number == stale.number {
		l.token.value, l.valid = "", false
	}
}

// await returns a token. A login outlives its callers, since a busy etcd can take longer than any of them waits.
func (l *login) await(ctx context.Context) (token, error) {
	for {
		l.mu.Lock()
		current, valid, refusal, tried := l.token, l.valid, l.refusal, l.tried
		l.mu.Unlock()
		switch {
		case valid || l.conn.config.User == "":
			return current, nil
		case refusal != nil && time.Since(tried) < refusalLife:
			return token{}, refusal
		}
		select {
		case <-l.shared.DoChan("", func() (any, error) { l.renew(tried); return nil, nil }):
		case <-ctx.Done():
			return token{}, status.FromContextError(ctx.Err()).Err()
		}
	}
}

// renew logs in, unless that has been tried since last.
func (l *login) renew(last time.Time) {
	l.mu.Lock()
	overtaken := l.tried != last
	l.mu.Unlock()
	if overtaken {
		return
	}
	wait.Sleep(l.conn.life, loginGap-time.Since(last))
	value, err := l.authenticate()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusal, l.tried = err, time.Now()
	if err == nil {
		l.token, l.valid = token{value, l.token.number + 1}, true
	}
}

func (l *login) authenticate() (string, error) {
	c := l.conn
	password, err := c.config.Password()
	var reply *etcdserverpb.AuthenticateResponse
	if err == nil {
		reply, err = etcdserverpb.NewAuthClient(caller{c}).Authenticate(c.life, &etcdserverpb.AuthenticateRequest{Name: c.config.User, Password: password})
	}
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		c.config.Metrics.EtcdLoginsRefused.Inc()
		return "", err
	}
	c.config.Metrics.EtcdLogins.Inc()
	return reply.GetToken(), nil
}
