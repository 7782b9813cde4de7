package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

type deafObserver struct{ unreadable chan string }

func (deafObserver) MembersChanged([]*storev1.Member) {}
func (deafObserver) MatchChanged(string, Match)       {}
func (o deafObserver) Unreadable(key string, _ error) { o.unreadable <- key }

func TestMatchRecords(t *testing.T) {
	s, ctx := etcdtest.Open(t, Open, etcdtest.Start(t), "/rally"), t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	owned := func(id string, owner uint64) *storev1.Match {
		return &storev1.Match{Format: Format, Id: id, Owner: owner}
	}
	create := func(id string, side *SideWrites) Outcome {
		t.Helper()
		outcome, err := s.CreateMatch(ctx, owned(id, 1), side)
		check(err)
		return outcome
	}

	t.Run("side writes commit with the match or not at all", func(t *testing.T) {
		key := s.key("keys", "k")
		side := &SideWrites{Conditions: []*storev1.Condition{{Key: key}}, Writes: []*storev1.Write{{Key: key}}}
		if first, second := create("first", side), create("second", side); !first.Won || second.Won || second.Current.Match != nil {
			t.Errorf("the outcomes are %v and %v", first, second)
		}
		_, err := s.CreateMatch(ctx, owned("third", 1), &SideWrites{Writes: []*storev1.Write{{Key: key, Lease: 12345}}})
		if !Refused(err) || Refused(context.DeadlineExceeded) {
			t.Errorf("an unknown lease gave %v", err)
		}
	})

	t.Run("a result is written once, and its match never again", func(t *testing.T) {
		revision := create("ended", nil).Current.Revision
		for i, reason := range []storev1.EndReason{storev1.EndReason_END_REASON_FINISHED, storev1.EndReason_END_REASON_LOST} {
			outcome, err := s.EndMatch(ctx, revision, &storev1.Result{Match: owned("ended", 1), Reason: reason})
			check(err)
			if outcome.Won != (i == 0) || outcome.Current.Revision <= revision {
				t.Errorf("attempt %d gave %v", i, outcome)
			}
		}
		_, result, err := s.LookUp(ctx, "ended")
		check(err)
		if result.GetReason() != storev1.EndReason_END_REASON_FINISHED || create("ended", nil).Won {
			t.Errorf("the result is %v, or the match was made again", result)
		}
	})

	t.Run("each swap of a full batch wins or loses alone", func(t *testing.T) {
		swaps := make([]Swap, MaxSwaps)
		for i := range swaps {
			id := fmt.Sprint("batch/", i)
			swaps[i] = Swap{ID: id, Revision: create(id, nil).Current.Revision - int64(i%2), Next: owned(id, 2)}
		}
		outcomes, err := s.SwapMatches(ctx, swaps)
		check(err)
		for i, outcome := range outcomes {
			if outcome.Won != (i%2 == 0) || outcome.Current.GetOwner() != uint64(2-i%2) {
				t.Errorf("swap %d gave %v", i, outcome)
			}
		}
	})

	t.Run("the directory follows odd ids, and skips newer formats", func(t *testing.T) {
		observer := deafObserver{make(chan string, 1)}
		directory := NewDirectory(s, observer)
		go func() { _ = directory.Follow(t.Context()) }()
		ids := []string{"a/b", "a%2Fb", "../members/x", "对局 1"}
		for _, id := range ids {
			_, err := s.CreateMatch(ctx, owned(id, 9), nil)
			check(err)
		}
		_, err := s.CreateMatch(ctx, &storev1.Match{Format: Format + 1, Id: "newer", Owner: 9}, nil)
		check(err)
		_, err = s.client.Put(ctx, s.key("tickets", "outside the watch"), "")
		check(err)
		check(directory.Sync(ctx))
		for _, id := range ids {
			if got := directory.Match(id).GetId(); got != id {
				t.Errorf("%q is listed as %q", id, got)
			}
		}
		if usage := directory.Usage(9); usage.Matches != len(ids) || len(directory.Members()) > 0 || <-observer.unreadable != s.key(kindMatches, "newer") {
			t.Errorf("the usage is %+v, and the members %v", usage, directory.Members())
		}
		if _, _, err := s.LookUp(ctx, "newer"); !errors.Is(err, ErrNewerFormat) {
			t.Errorf("looking up a newer format: %v", err)
		}
	})
}

func TestReadsFormat1OfMembersAndResults(t *testing.T) {
	member, result := new(storev1.Member), new(storev1.Result)
	for name, into := range map[string]record{"member": member, "result": result} {
		value, err := os.ReadFile("testdata/" + name + "-1.bin")
		if err == nil {
			err = decode(value, into)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if member.Id != 7 || member.Name != "node-1" || member.PeerAddress != "10.0.0.1:7403" || member.Games[0].OldestSave != 1 {
		t.Errorf("the member reads as %v", member)
	}
	match := result.Match
	if result.Reason != storev1.EndReason_END_REASON_FINISHED || string(result.Data) != `{"winner":"ada"}` ||
		match.Epoch != 3 || match.Owner != 7 || match.Standby != 8 || match.Summary.Seats[0].Grant != 2 {
		t.Errorf("the result reads as %v", result)
	}
}
