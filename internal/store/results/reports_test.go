package results

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func TestReportsAreReadInOrderByThoseWhoAskAndExpire(t *testing.T) {
	s, ctx := etcdtest.Open(t, store.Open, etcdtest.Start(t), "/rally"), t.Context()
	f := fixture{t, s, NewReader(ctx, s, never)}
	record := must(s.CreateMatch(ctx, &storev1.Match{Format: store.Format, Id: "a/b"}, nil)).Current
	report := func(from store.Match, number uint64, made time.Time, size int) store.Outcome {
		return must(s.AddReport(ctx, from.Revision, from.Match, &storev1.Report{
			Format: store.Format, MatchId: "a/b", MadeUnixMs: made.UnixMilli(), Made: &logv1.Report{Number: number, Data: make([]byte, size)},
		}))
	}
	read := func(feed Feed, cursor string, limit int, want ...string) string {
		t.Helper()
		page, err := f.reader.After(ctx, feed, cursor, limit)
		if err != nil || !slices.Equal(idsOf(page), want) {
			t.Fatalf("after %q came %q, %v, want %q", cursor, idsOf(page), err, want)
		}
		return page.Cursor
	}
	longAgo, stale := time.Now().Add(-48*time.Hour), record
	record = report(record, 1, longAgo, 0).Current
	if report(stale, 1, longAgo, 0).Won {
		t.Fatal("a former owner stored a report again")
	}
	record = report(record, 2, longAgo, 0).Current
	other := f.end("", time.Now(), 0)
	record = report(record, 3, time.Now(), 0).Current

	first := read(WithReports, "", 1, "a/b-1")
	second := read(WithReports, first, 1, "a/b-2")
	read(WithReports, second, 9, other, "a/b-3")
	plain := read(ResultsOnly, "", 9, other)
	read(WithReports, plain, 9, "a/b-3")
	if got := idsOf(must(f.reader.Latest(ctx, WithReports, 2))); !slices.Equal(got, []string{other, "a/b-3"}) {
		t.Errorf("the latest are %q", got)
	}

	f.sweep(DefaultSettings())
	if _, err := f.reader.After(ctx, WithReports, first, 9); !errors.Is(err, ErrCursorExpired) {
		t.Errorf("a cursor before a deleted report gave %v", err)
	}
	read(ResultsOnly, first, 9, other)
	last := read(WithReports, second, 9, other, "a/b-3")

	for number := range uint64(10) {
		record = report(record, 4+number, time.Now(), 64<<10).Current
	}
	if page := must(f.reader.After(ctx, WithReports, last, 1000)); len(page.Results) != 8 {
		t.Errorf("a page has %d reports of 64 KiB, want 8", len(page.Results))
	}
}
