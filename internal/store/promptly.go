package store

import (
	"context"
	"time"

	"google.golang.org/grpc/connectivity"
)

const (
	patience = 3 * time.Second
	// patienceWhenDown is for when every endpoint has just refused a connection.
	patienceWhenDown = 250 * time.Millisecond
)

// Promptly bounds one request to etcd, whose client would wait for ever for a server to return.
func (s *Store) Promptly(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.client.ActiveConnection().GetState() == connectivity.TransientFailure {
		return context.WithTimeout(ctx, patienceWhenDown)
	}
	return context.WithTimeout(ctx, patience)
}
