package matchmaker

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/base/wait"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// depthsEvery is how often the depths may be written, and how long a node trusts them.
const depthsEvery = 500 * time.Millisecond

// Depths returns the matchmaker's latest count of each queue.
func (m *Matchmaker) Depths(ctx context.Context) (*storev1.QueueDepths, error) {
	depths, err := m.config.Store.QueueDepths(ctx)
	if err != nil {
		return nil, err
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
	var latest, stored *storev1.QueueDepths
	var retry <-chan time.Time
	for {
		select {
		case latest = <-counts:
		case <-retry:
		case <-ctx.Done():
			return
		}
		retry = nil
		if proto.Equal(latest, stored) {
			continue
		}
		stored = latest
		if m.config.Store.PutQueueDepths(ctx, latest) != nil {
			stored, retry = nil, time.After(depthsEvery)
		}
		wait.Beat(ctx, depthsEvery)
	}
}
