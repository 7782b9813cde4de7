package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Observer hears of changes after the directory has them, one call at a time.
type Observer interface {
	MembersChanged(members []*storev1.Member)
	MatchChanged(id string, match Match)
	// Unreadable reports a record that is skipped.
	Unreadable(key string, err error)
}

// Directory is a node's copy of the members and the live matches. In an outage it keeps what it has.
type Directory struct {
	store    *Store
	observer Observer

	mu       sync.RWMutex
	revision int64
	// applied is etcd's own revision of members and matches. It moves before the observer is told.
	applied int64
	// movedAt is when it reached that revision.
	movedAt time.Time
	members map[string]*storev1.Member
	matches map[string]Match
	usage   map[uint64]Usage
	// moved is closed and replaced when the revision moves.
	moved chan struct{}
}

// Usage is what the records give a node to do.
type Usage struct {
	Matches, Standbys int
}

// NewDirectory returns an empty directory. Follow fills it.
func NewDirectory(s *Store, observer Observer) *Directory {
	return &Directory{
		store: s, observer: observer, moved: make(chan struct{}),
		members: map[string]*storev1.Member{}, matches: map[string]Match{}, usage: map[uint64]Usage{},
	}
}

// Loaded reports whether the directory has been filled.
func (d *Directory) Loaded() bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.revision != 0
}

// Members lists the nodes by name, and among namesakes the newest last.
func (d *Directory) Members() []*storev1.Member {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.SortedFunc(maps.Values(d.members), func(a, b *storev1.Member) int {
		return cmp.Or(cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetStartedUnixMs(), b.GetStartedUnixMs()))
	})
}

// Member returns nil for a node that has no lease.
func (d *Directory) Member(id uint64) *storev1.Member {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.members[memberKey(id)]
}

// Match returns an empty record for a match that is not known to be live.
func (d *Directory) Match(id string) Match {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.matches[id]
}

// Matches lists the live matches, in no order.
func (d *Directory) Matches() []Match {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.AppendSeq(make([]Match, 0, len(d.matches)), maps.Values(d.matches))
}

// Snapshot lists the live matches, and gives the parked ones of the same moment. So none that parks or
// wakes meanwhile is missed.
func (d *Directory) Snapshot() (live []*storev1.Match, parked ParkedView) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, record := range d.matches {
		live = append(live, record.Match)
	}
	return live, ParkedView{d.store, d.applied}
}

// Usage tells how much the records give one node to do.
func (d *Directory) Usage(node uint64) Usage {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.usage[node]
}

// Busy lists the nodes that some record names.
func (d *Directory) Busy() []uint64 {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.Collect(maps.Keys(d.usage))
}

// Reach waits until the directory has a revision at which a member or a match changed.
func (d *Directory) Reach(ctx context.Context, revision int64) error {
	for {
		d.mu.RLock()
		reached, moved := d.revision >= revision, d.moved
		d.mu.RUnlock()
		if reached {
			return nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return fmt.Errorf("wait for etcd's watch: %w", ctx.Err())
		}
	}
}

// Sync waits until the directory has all that etcd held when it was called.
func (d *Directory) Sync(ctx context.Context) error {
	_, found, err := d.store.readChecked(ctx)
	if err != nil {
		return fmt.Errorf("read etcd's revision: %w", err)
	}
	d.mu.RLock()
	current := d.revision >= found.eras.fromEtcd(found.revision)
	d.mu.RUnlock()
	if current {
		return nil
	}
	// The last change may be to a key outside the watch, and etcd 3.4's progress reports can
	// overtake events. Only a write tells for sure.
	written, err := d.store.client.Put(ctx, d.store.key(kindMatchesSeen), "")
	switch {
	case NoSpace(err):
		return nil // No match can have begun or moved since etcd filled up.
	case err != nil:
		return fmt.Errorf("mark etcd's revision: %w", err)
	}
	return d.Reach(ctx, found.eras.fromEtcd(written.Header.GetRevision()))
}

// Follow keeps the members and matches current until ctx ends or etcd fails it. The caller then
// calls it again, but after ErrRestored it first writes back what the node remembers.
func (d *Directory) Follow(ctx context.Context) error {
	_, intact, _ := d.store.history.current()
	err := d.follow(ctx)
	if intact.Err() != nil {
		return ErrRestored
	}
	return err
}

func (d *Directory) follow(ctx context.Context) error {
	s := d.store
	ctx, cancel := s.whileSame(ctx)
	defer cancel()
	before, _, _ := s.history.current()
	listing, at, err := s.listDirectory(ctx)
	if err == nil {
		err = s.history.advance(before, at, nil)
	}
	if err != nil {
		return err
	}
	d.replace(listing, at)
	return s.watch(ctx, s.directoryKeys(), at.revision, func(changes []change, revision int64) error {
		next, err := s.positionAfter(at, changes, revision)
		if err == nil {
			err = s.history.advance(at, next, nil)
		}
		if err == nil {
			at = next
			d.apply(changes, at)
		}
		return err
	})
}

func (s *Store) directoryKeys() keyRange {
	return keyRange{first: s.key(kindMatches), end: clientv3.GetPrefixRangeEnd(s.prefixOf(kindMembers))}
}

func (s *Store) listDirectory(ctx context.Context) (listing []change, at position, err error) {
	header, err := s.list(ctx, s.directoryKeys(), func(c change) { listing = append(listing, c) })
	if err != nil {
		return nil, at, err
	}
	at, err = s.positionOf(header, listing...)
	return listing, at, err
}

// Memory is what the node knew of the matches. It is for after Follow has given ErrRestored.
func (d *Directory) Memory() Memory {
	d.mu.RLock()
	defer d.mu.RUnlock()
	records := maps.Clone(d.matches)
	maps.Copy(records, d.store.history.recordsAhead())
	return Memory{records, d.revision, d.movedAt}
}

// replace applies a listing as one set of changes, so that nobody sees half of it.
func (d *Directory) replace(listing []change, at position) {
	gone := d.keys()
	for _, c := range listing {
		delete(gone, string(c.kv.Key))
	}
	for key := range gone {
		listing = append(listing, change{kv: &mvccpb.KeyValue{Key: []byte(key), ModRevision: at.revision}, deleted: true})
	}
	d.apply(listing, at)
}

func (d *Directory) keys() map[string]bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	keys := make(map[string]bool, len(d.members)+len(d.matches))
	for id := range d.members {
		keys[d.store.key(kindMembers, id)] = true
	}
	for id := range d.matches {
		keys[d.store.key(kindMatches, id)] = true
	}
	for id := range d.store.history.recordsAhead() {
		keys[d.store.key(kindMatches, id)] = true
	}
	return keys
}

// apply takes every change up to a position.
func (d *Directory) apply(changes []change, at position) {
	var notices []func()
	membersChanged, memberPrefix := false, d.store.prefixOf(kindMembers)
	readable := func(c change, err error) bool {
		if err != nil {
			notices = append(notices, func() { d.observer.Unreadable(string(c.kv.Key), err) })
		}
		return err == nil
	}
	d.mu.Lock()
	for _, c := range changes {
		switch id, isMatch := d.store.matchID(c.kv.Key); {
		case string(c.kv.Key) == memberPrefix+id:
			membersChanged = true
			delete(d.members, id)
			if member := new(storev1.Member); !c.deleted && readable(c, decode(c.kv.Value, member)) {
				d.members[id] = member
			}
		case isMatch:
			match := Match{Revision: at.eras.fromEtcd(c.kv.ModRevision)}
			if !c.deleted {
				var err error
				match, err = decodeMatch(at.eras, c.kv)
				readable(c, err)
			}
			d.setMatch(id, match)
			notices = append(notices, func() { d.observer.MatchChanged(id, match) })
		}
	}
	d.applied = at.revision
	d.mu.Unlock()
	if membersChanged {
		d.observer.MembersChanged(d.Members())
	}
	for _, notice := range notices {
		notice()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.revision, d.movedAt = at.eras.fromEtcd(at.revision), time.Now()
	d.store.history.reach(d.revision)
	close(d.moved)
	d.moved = make(chan struct{})
}

func (d *Directory) setMatch(id string, match Match) {
	d.count(d.matches[id].Match, -1)
	d.count(match.Match, +1)
	if match.Match == nil {
		delete(d.matches, id)
	} else {
		d.matches[id] = match
	}
}

func (d *Directory) count(match *storev1.Match, sign int) {
	add := func(node uint64, more Usage) {
		u := d.usage[node]
		u = Usage{u.Matches + more.Matches, u.Standbys + more.Standbys}
		d.usage[node] = u
		if node == 0 || u == (Usage{}) {
			delete(d.usage, node)
		}
	}
	add(match.GetOwner(), Usage{Matches: sign})
	add(match.GetStandby(), Usage{Standbys: sign})
}
