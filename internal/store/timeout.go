package store

import (
	"context"
	"time"
)

const (
	requestTimeout = 3 * time.Second
	// timeoutWhenDown is for when every endpoint has just refused a connection.
	timeoutWhenDown = 250 * time.Millisecond
)

// WithTimeout bounds a wait for etcd, whose client would wait for ever for a server to return.
// The requests behind the API bound themselves with it. Those on members and live matches do not:
// the cluster has time-outs of its own.
func (s *Store) WithTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.client.Down() {
		return context.WithTimeout(ctx, timeoutWhenDown)
	}
	return context.WithTimeout(ctx, requestTimeout)
}
