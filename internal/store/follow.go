package store

import (
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Follow keeps the members and matches current until ctx ends or etcd fails it. The caller then
// calls it again.
func (d *Directory) Follow(ctx context.Context) error {
	first, end := d.store.Key(Matches), clientv3.GetPrefixRangeEnd(d.store.Prefix(Members))
	return d.store.mirrorRange(ctx, first, end, &directoryMirror{directory: d})
}

// directoryMirror applies a listing as one set of changes, so that nobody sees half of it.
type directoryMirror struct {
	directory *Directory
	listed    []change
	gone      map[string]bool
}

func (m *directoryMirror) Begin() { m.listed, m.gone = nil, m.directory.keys() }

func (m *directoryMirror) List(page []*mvccpb.KeyValue) {
	for _, kv := range page {
		m.listed = append(m.listed, change{kv: kv})
		delete(m.gone, string(kv.Key))
	}
}

func (m *directoryMirror) Listed(revision int64) {
	for key := range m.gone {
		m.listed = append(m.listed, change{&mvccpb.KeyValue{Key: []byte(key), ModRevision: revision}, true})
	}
	m.directory.apply(m.listed, revision)
	m.listed, m.gone = nil, nil
}

func (m *directoryMirror) Change(events []*clientv3.Event) {
	if len(events) == 0 {
		return
	}
	changes := make([]change, len(events))
	for i, event := range events {
		changes[i] = change{event.Kv, event.Type == clientv3.EventTypeDelete}
	}
	m.directory.apply(changes, events[len(events)-1].Kv.ModRevision)
}

func (d *Directory) keys() map[string]bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	keys := make(map[string]bool, len(d.members)+len(d.matches))
	for id := range d.members {
		keys[d.store.Key(Members, id)] = true
	}
	for id := range d.matches {
		keys[d.store.Key(Matches, id)] = true
	}
	return keys
}
