package matchmaker

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

var skews = map[string]time.Duration{"slow": -3 * time.Minute, "fast": time.Hour}

func (r *rig) Nodes(context.Context) (nodes []cluster.Node, _ error) {
	for name, skew := range skews {
		nodes = append(nodes, cluster.Node{Member: &storev1.Member{Name: name}, ClockSkew: skew})
	}
	return nodes, nil
}

// queueOn stores a ticket as a node with a wrong clock would have, some time ago.
func (r *rig) queueOn(node, player string, ago time.Duration) string {
	ticket, err := r.draft(r.Context(), "t"+store.Stem(""), request(player))
	if err == nil {
		shift := (skews[node] - ago).Milliseconds()
		ticket.ClockNode, ticket.CreatedUnixMs, ticket.DeadlineUnixMs = node, ticket.CreatedUnixMs+shift, ticket.DeadlineUnixMs+shift
		err = r.enqueue(r.Context(), ticket)
	}
	if err != nil {
		r.Fatal(err)
	}
	return ticket.GetId()
}

func TestTicketsOfASlowClockMatchAndTheSkewIsLogged(t *testing.T) {
	r := newRig(t, nil)
	var log strings.Builder
	r.config.Log = slog.New(slog.NewTextHandler(&log, nil))
	listed := r.queueOn("slow", "a", 0)
	stop := r.node()
	r.queue("b")
	r.closes(listed, matched)
	watched := r.queueOn("slow", "c", 0)
	r.queue("d")
	if ticket := r.closes(watched, matched); ticket.GetClosedUnixMs()-ticket.GetCreatedUnixMs() > time.Minute.Milliseconds() {
		t.Errorf("the skew counts as waiting: %v", ticket)
	}
	stop()
	if strings.Count(log.String(), "clock skew") != 1 || !strings.Contains(log.String(), "other=slow ahead_by=-3m0s") {
		t.Errorf("the log is %s", &log)
	}
}

func TestTicketsOfAWrongClockStillTimeOut(t *testing.T) {
	r := newRig(t, func(q *Queue) { q.Teams, q.Timeout = 9, 200*time.Millisecond })
	overdue := []string{r.queueOn("fast", "a", time.Second), r.queueOn("slow", "b", time.Second)}
	defer r.node()()
	for _, id := range overdue {
		r.closes(id, expired)
	}
	r.closes(r.queueOn("fast", "c", 0), expired)
}
