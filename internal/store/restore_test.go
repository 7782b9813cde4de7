package store

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func TestRevisionsRiseAcrossErasAndLostOnesLeadNowhere(t *testing.T) {
	twice := eras{list: []*storev1.Era{{Start: 1000, EtcdRevision: 10}, {Start: 5000, EtcdRevision: 15}}}
	for etcd, rising := range map[int64]int64{0: 0, 9: 9, 10: 1000, 14: 1004, 15: 5000, 20: 5005} {
		if got, back := twice.fromEtcd(etcd), twice.toEtcd(rising); got != rising || back != etcd {
			t.Errorf("%d gives %d, and %d gives %d", etcd, got, rising, back)
		}
	}
	for _, lost := range []int64{10, 999, 1005, 3000} {
		if got := twice.toEtcd(lost); got != noRevision {
			t.Errorf("the lost revision %d gives %d", lost, got)
		}
	}
}

// This node cannot tell a restart from the restore of a snapshot that has all it knows.
func TestARecordChangesOnlyTwoSecondsAfterEtcdHasBeenAway(t *testing.T) {
	server, ctx := etcdtest.Start(t), t.Context()
	s := etcdtest.Open(t, Open, server, "/rally")
	create := func(id string) Match { return must(s.CreateMatch(ctx, &storev1.Match{Id: id}, nil)).Current }
	swapped, ended, session := create("swapped"), create("ended"), s.client.Session()
	server.Stop()
	stopped := time.Now()
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	var changes sync.WaitGroup
	for name, change := range map[string]func() Outcome{
		"swap": func() Outcome {
			return must(s.SwapMatches(ctx, []Swap{{"swapped", swapped.Revision, swapped.Match}}))[0]
		},
		"result": func() Outcome { return must(s.EndMatch(ctx, ended.Revision, &storev1.Result{Match: ended.Match})) },
	} {
		changes.Go(func() {
			if won := change().Won; !won || time.Since(stopped) < 2*time.Second || session.Err() == nil {
				t.Errorf("the %s won: %v, after %v", name, won, time.Since(stopped))
			}
		})
	}
	changes.Wait()
}

func TestWriteBack(t *testing.T) {
	server, ctx := etcdtest.Start(t), t.Context()
	s, other := etcdtest.Open(t, Open, server, "/rally"), etcdtest.Open(t, Open, server, "/rally")
	// More than one transaction takes, by count and by size.
	records := map[string]Match{}
	for i := range 2*MaxSwaps + 30 {
		match := &storev1.Match{Id: fmt.Sprint("m", i)}
		if i < 30 {
			match.Params = make([]byte, 64<<10)
		}
		records[match.Id] = Match{Match: match, Origin: must(s.CreateMatch(ctx, match, nil)).Current.Revision}
	}
	must(other.Check(ctx))
	must(s.client.Delete(ctx, "/rally/", clientv3.WithPrefix()))

	if _, err := s.CreateMatch(ctx, &storev1.Match{Id: "blind"}, nil); !errors.Is(err, ErrRestored) {
		t.Fatalf("a write to the emptied etcd gave %v", err)
	}
	if left := must(s.client.Get(ctx, "/rally/", clientv3.WithPrefix())).Kvs; len(left) > 0 {
		t.Fatalf("it stored %v", left)
	}
	survey, rival := must(s.Survey(ctx)), must(other.Survey(ctx))
	if survey.Era == 0 || rival.Era != survey.Era || survey.Complete || rival.Complete {
		t.Fatalf("the surveys are %+v and %+v", survey, rival)
	}
	if err := s.WriteBack(ctx, &survey, records, &storev1.Horizon{Revision: 500}); err != nil {
		t.Fatal(err)
	}
	if err := other.WriteBack(ctx, &rival, map[string]Match{"ended": records["m0"]}, rival.Horizon); !errors.Is(err, errSurveyOutdated) {
		t.Errorf("a write-back from an older survey gave %v", err)
	}
	s.Resume(survey)

	again := must(other.Survey(ctx))
	for id, want := range records {
		if got := again.Records[id]; got.Origin != want.Origin || got.Revision < survey.Era || got.GetId() != id {
			t.Fatalf("%s has the origin %d and the revision %d", id, got.Origin, got.Revision)
		}
	}
	if len(again.Records) != len(records) || again.Horizon.GetRevision() != 500 {
		t.Errorf("there are %d records, and the horizon %v", len(again.Records), again.Horizon)
	}
	stored := again.Records["m1"]
	outcomes := must(s.SwapMatches(ctx, []Swap{{"m0", records["m0"].Origin, records["m0"].Match}, {"m1", stored.Revision, stored.Match}}))
	changed, _, err := s.LookUp(ctx, "m1")
	if outcomes[0].Won || !outcomes[1].Won || err != nil || changed.Origin != 0 || changed.Revision != outcomes[1].Current.Revision {
		t.Errorf("swaps from the old era and the new won %v and %v, and left the origin %d: %v", outcomes[0].Won, outcomes[1].Won, changed.Origin, err)
	}
}
