package client

import (
	"testing"

	"github.com/rally/rally/client/internal/link"
)

func TestUnreadUpdatesAreBoundedAndKeepEveryEvent(t *testing.T) {
	var u updates
	events := uint64(0)
	for tick := range uint64(5000) {
		u.Snapshot(1, tick, nil)
		u.Status(link.Status{Attempt: int(tick)})
		if !u.Busy() {
			u.Event(events, nil)
			events++
		}
	}
	if u.len() > maxUnread+2 || len(u.recent) != maxRecent {
		t.Fatalf("%d updates and %d snapshots are held", u.len(), len(u.recent))
	}
	var next, newest uint64
	for update := u.pop(); update != nil; update = u.pop() {
		if event, ok := update.(Event); ok && event.Tick == next {
			next++
		} else if snapshot, ok := update.(*Snapshot); ok {
			newest = snapshot.Tick
		}
	}
	if next != events || newest != 4999 || u.Busy() {
		t.Errorf("%d of %d events came in order, and the newest snapshot is %d", next, events, newest)
	}
}
