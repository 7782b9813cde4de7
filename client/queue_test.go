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
	if u.len() > 4096+2 || len(u.recent) != 32 {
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

func TestWhatAnAppThatDoesNotReadIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		add  func(*updates)
		want int
	}{
		"events":          {func(u *updates) { u.Event(0, nil) }, 4096},
		"events of 4 KiB": {func(u *updates) { u.Event(0, make([]byte, 4<<10)) }, 1024},
		"snapshots":       {func(u *updates) { u.Snapshot(1, 1, nil) }, 32},
		"statuses":        {func(u *updates) { u.Status(link.Status{}) }, 256},
	} {
		var u updates
		for i := 0; i < 5000 && !u.Busy(); i++ {
			c.add(&u)
		}
		if u.len() != c.want {
			t.Errorf("%d %s, want %d", u.len(), name, c.want)
		}
	}
}
