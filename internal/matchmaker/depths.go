package matchmaker

import (
	"context"
	"fmt"
	"time"

	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// depthsKey holds the QueueDepths, which saves every other node a copy of the tickets.
	depthsKey store.Kind = "queue-depths"
	// depthsEvery is how often the depths may be written, and how long a node trusts them.
	depthsEvery = 500 * time.Millisecond
)

// Depths returns the matchmaker's latest count of each queue.
func (m *Matchmaker) Depths(ctx context.Context) (*storev1.QueueDepths, error) {
	ctx, cancel := m.config.Store.Promptly(ctx)
	defer cancel()
	reply, err := m.config.Store.Client().Get(ctx, m.config.Store.Key(depthsKey))
	if err != nil {
		return nil, fmt.Errorf("read the depths of the queues: %w", err)
	}
	depths := new(storev1.QueueDepths)
	for _, stored := range reply.Kvs {
		if err := store.Decode(stored.Value, depths); err != nil {
			return nil, err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.depths, m.depthsRead = depths, time.Now()
	return depths, nil
}

func (m *Matchmaker) recentDepths(ctx context.Context) (*storev1.QueueDepths, error) {
	m.mu.Lock()
	depths, read := m.depths, m.depthsRead
	m.mu.Unlock()
	if time.Since(read) < depthsEvery {
		return depths, nil
	}
	return m.Depths(ctx)
}

// publishDepths stores each count that it is given, and tries again until it has stored the last.
func (m *Matchmaker) publishDepths(ctx context.Context, counts <-chan *storev1.QueueDepths) {
	var unsent, sent []byte
	var retry <-chan time.Time
	for {
		select {
		case depths := <-counts:
			unsent, _ = store.Encode(depths) // Its names are valid text, so this cannot fail.
		case <-retry:
		case <-ctx.Done():
			return
		}
		if retry = nil; string(unsent) == string(sent) {
			continue
		}
		prompt, cancel := m.config.Store.Promptly(ctx)
		if _, err := m.config.Store.Client().Put(prompt, m.config.Store.Key(depthsKey), string(unsent)); err == nil {
			sent = unsent
		} else {
			sent, retry = nil, time.After(depthsEvery)
		}
		cancel()
		select {
		case <-time.After(depthsEvery):
		case <-ctx.Done():
		}
	}
}
