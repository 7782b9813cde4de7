package store

import (
	"context"
	"maps"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Nodes of two releases share one etcd, so no key may change.
func TestEachKindHasItsKeyAndItsLease(t *testing.T) {
	s, ctx := etcdtest.Open(t, Open, etcdtest.Start(t), "/rally/"), t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keyed := Stem("lobby-42") + "12345678"
	created := must(s.CreateMatch(ctx, &storev1.Match{Id: keyed}, must(s.CreationWrites(keyed, nil)))).Current
	must(s.AddReport(ctx, created.Revision, created.Match, &storev1.Report{Made: &logv1.Report{Number: 1}}))
	must(s.SettleTerms(ctx, "m", "lobby-42", new(storev1.TokenTerms), time.Hour))
	must(s.EndMatch(ctx, 0, &storev1.Result{Match: &storev1.Match{Id: "old"}}))
	check(s.DeleteResults(ctx, []ResultEntry{{ResultID: ResultID{MatchID: "old"}, Revision: must(s.ResultSpan(ctx)).Results.Newest}}))
	must(s.EndMatch(ctx, 0, &storev1.Result{Match: &storev1.Match{Id: "m"}}))
	must(s.Enqueue(ctx, &storev1.Ticket{Id: "t", Players: []*storev1.TicketPlayer{{PlayerId: "a/b"}}}, time.Minute))
	check(s.Register(time.Hour).Renew(ctx, &storev1.Member{Id: 255}))
	for _, duty := range []Duty{Matchmaker, Sweeper} {
		elected := make(chan struct{}, 1)
		go s.Lead(ctx, duty, "node", func(term context.Context) { elected <- struct{}{}; <-term.Done() })
		<-elected
	}
	directory := NewDirectory(s, deafObserver{})
	go func() { _ = directory.Follow(ctx) }()
	check(directory.Reach(ctx, 1))
	check(s.PutQueueDepths(ctx, new(storev1.QueueDepths))) // A write outside the watch makes Sync write too.
	check(directory.Sync(ctx))

	seconds := map[string]int64{}
	for _, kv := range must(s.client.Get(ctx, "", clientv3.WithPrefix())).Kvs {
		seconds[strings.TrimPrefix(string(kv.Key), "/rally/")] = must(s.client.TimeToLive(ctx, clientv3.LeaseID(kv.Lease))).GrantedTTL
	}
	want := map[string]int64{
		"members/00000000000000ff": 3600, "matches/q2yvfcmmnqw3nvef12345678": 0, "matches-seen": 0, "matches-writes": 0,
		"results/m": 0, "results-head": 0, "results-floor": 0,
		"creations/q2yvfcmmnqw3nvef": 0, "terms/m/q2yvfcmmnqw3nvef": 3600 + 61,
		"tickets/t": 60 + 61, "queued/a%2Fb": 60 + 61, "queue-depths": 0,
		"leaders/matchmaker": 3, "leaders/sweeper": 3, "leaders/matchmaker/current": 3, "leaders/sweeper/current": 3,
		"results-reports/q2yvfcmmnqw3nvef12345678/1": 0, "reports-head": 0,
	}
	if !maps.Equal(seconds, want) {
		t.Errorf("the keys and their leases are\n%v, want\n%v", seconds, want)
	}
}
