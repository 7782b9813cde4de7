package matchmaker

import (
	"errors"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func TestAQueueHasAtMost120SeatsAndWaitsAtMostADay(t *testing.T) {
	for name, set := range map[string]func(q *Queue, over int){
		"teams":    func(q *Queue, over int) { q.Teams = 120 + over },
		"teamSize": func(q *Queue, over int) { q.Teams, q.TeamSize = 1, 120+over },
		"timeout":  func(q *Queue, over int) { q.Timeout = 24*time.Hour + time.Duration(over) },
	} {
		for over := range 2 {
			queue := DefaultQueue()
			queue.Game = "chess"
			set(&queue, over)
			if err := queue.Validate(); (err != nil) != (over > 0) {
				t.Errorf("%s, %d over its limit: %v", name, over, err)
			}
		}
	}
}

func TestATicketWaitsTwoMinutesAndIsKeptFifteenMore(t *testing.T) {
	r := newRig(t, nil)
	ticket, err := r.Get(t.Context(), r.queue("a"))
	if waits := time.Duration(ticket.GetDeadlineUnixMs()-ticket.GetCreatedUnixMs()) * time.Millisecond; err != nil || waits != 2*time.Minute {
		t.Fatalf("it waits for %v (%v)", waits, err)
	}
	stored, err := r.etcd.Get(t.Context(), "/rally/tickets/"+ticket.GetId())
	if err != nil {
		t.Fatal(err)
	}
	lease, err := r.etcd.TimeToLive(t.Context(), clientv3.LeaseID(stored.Kvs[0].Lease))
	if err != nil {
		t.Fatal(err)
	}
	// A lease is shared for a minute, and so lasts that much longer.
	if life := time.Duration(lease.GrantedTTL) * time.Second; life.Truncate(time.Minute) != 18*time.Minute {
		t.Errorf("it is kept for %v", life)
	}
}

func TestAQueueIsFullAt100000TicketsByACountAtMostASecondOld(t *testing.T) {
	r := newRig(t, nil)
	count := func(tickets uint32) {
		depths := &storev1.QueueDepths{Format: store.Format, Queues: map[string]*storev1.QueueDepth{"q": {Tickets: tickets}}}
		if err := r.config.Store.PutQueueDepths(t.Context(), depths); err != nil {
			t.Fatal(err)
		}
	}
	count(99_999)
	r.queue("a")
	count(100_000)
	r.depthsRead = r.depthsRead.Add(-time.Second)
	if _, err := r.Create(t.Context(), request("b")); !errors.Is(err, ErrQueueFull) {
		t.Errorf("got %v", err)
	}
}
