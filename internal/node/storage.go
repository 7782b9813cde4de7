package node

import (
	"context"
	"fmt"

	"github.com/rally/rally/internal/base/blob"
	"github.com/rally/rally/internal/sim/replay"
)

// storage is what a node keeps outside etcd. Each part may be missing.
type storage struct {
	blobs blob.Store
	// replays are where a replay is looked for. The recorder writes to the first.
	replays  []replay.Archive
	recorder *replay.Recorder
}

func (n *Node) openStorage(ctx context.Context) (s storage, err error) {
	settings := n.config.Tuning.Replay
	if dir := n.options.ReplayDir; dir != "" {
		folder, err := blob.OpenFolder(dir)
		if err != nil {
			return s, fmt.Errorf("--replay-dir: %w", err)
		}
		s.replays = append(s.replays, replay.In(folder))
		// Nodes may differ in this folder, so each sweeps its own.
		go replay.Retain(n.life, replay.In(folder), settings, n.log)
	}
	if location := n.options.Storage; location != "" {
		if s.blobs, err = blob.Open(ctx, location); err != nil {
			return s, fmt.Errorf("--storage: %w", err)
		}
		s.replays = append(s.replays, replay.In(s.blobs))
	}
	if len(s.replays) == 0 {
		return s, nil
	}
	if s.recorder, err = replay.NewRecorder(replay.Config{Node: n.options.Name, Archive: s.replays[0], Settings: settings, Metrics: &n.metrics, Log: n.log}); err == nil {
		n.onClose(s.recorder.Close)
	}
	return s, err
}
