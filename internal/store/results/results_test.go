package results

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

type fixture struct {
	*testing.T
	store  *store.Store
	reader *Reader
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// end creates and ends a keyed match, as the API and an owner would.
func (f fixture) end(key string, ended time.Time, size int) string {
	match := &storev1.Match{Format: store.Format, Id: store.NewMatchID(key)}
	created := must(f.store.CreateMatch(f.Context(), match, must(f.store.CreationWrites(match.Id, nil))))
	result := &storev1.Result{Format: store.Format, Match: match, EndedUnixMs: ended.UnixMilli(), Data: make([]byte, size)}
	if !created.Won || !must(f.store.EndMatch(f.Context(), created.Current.Revision, result)).Won {
		f.Fatalf("the match of key %q was not stored", key)
	}
	return match.Id
}

func (f fixture) endMany(count, size int) (ids []string) {
	for range count {
		ids = append(ids, f.end("", time.Now(), size))
	}
	return ids
}

func (f fixture) readAll(cursor string, limit int) (ids []string, pages int) {
	for ; ; pages++ {
		page := must(f.reader.After(f.Context(), ResultsOnly, cursor, limit))
		if len(page.Results) == 0 {
			return ids, pages
		}
		ids, cursor = append(ids, idsOf(page)...), page.Cursor
	}
}

func never() bool { return false }

func (f fixture) sweeper(settings Settings) *Sweeper {
	return NewSweeper(f.reader, settings, new(telemetry.Metrics), slog.New(slog.DiscardHandler))
}

func (f fixture) sweep(settings Settings) {
	if err := f.sweeper(settings).Sweep(f.Context(), time.Now()); err != nil {
		f.Fatal(err)
	}
}

func idsOf(page Page) (ids []string) {
	for _, result := range page.Results {
		ids = append(ids, result.ID().String())
	}
	return ids
}

func TestByDefaultResultsAreKeptForADayUpToACountAndASize(t *testing.T) {
	now := time.Now()
	entries := func(count, size int, age time.Duration) []store.ResultEntry {
		return slices.Repeat([]store.ResultEntry{{Size: size, EndedUnixMs: now.Add(-age).UnixMilli()}}, count)
	}
	for limit, oneTooMany := range map[string][]store.ResultEntry{
		"age":   append(entries(1, 1, 24*time.Hour+time.Second), entries(1, 1, 24*time.Hour)...),
		"count": entries(200_001, 1, 0),
		"size":  append(entries(1, 1, 0), entries(256, 1<<20, 0)...),
	} {
		if got := len(DefaultSettings().excess(oneTooMany, now)); got != 1 {
			t.Errorf("by %s, %d results go", limit, got)
		}
	}
}

func TestResults(t *testing.T) {
	server := etcdtest.Start(t)
	client := etcdtest.Client(t, server)
	run := func(name string, body func(fixture)) {
		t.Run(name, func(t *testing.T) {
			records := etcdtest.Open(t, store.Open, server, fmt.Sprintf("/%x", name))
			body(fixture{t, records, NewReader(t.Context(), records, never)})
		})
	}

	run("pages give each result once, in order, from a listing and from the watch", func(f fixture) {
		want := f.endMany(130, 0)
		early := must(f.reader.After(f.Context(), ResultsOnly, "", 1000))
		late := f.endMany(5, 0)
		if got, _ := f.readAll(early.Cursor, 2); !slices.Equal(idsOf(early), want) || !slices.Equal(got, late) {
			f.Errorf("got %v then %v, want %v then %v", idsOf(early), got, want, late)
		}
		if got := idsOf(must(f.reader.Latest(f.Context(), ResultsOnly, 3))); !slices.Equal(got, late[2:]) {
			f.Errorf("the latest are %v, want %v", got, late[2:])
		}
	})
	run("large results make short pages", func(f fixture) {
		want := f.endMany(12, 64<<10)
		if got, pages := f.readAll("", 1000); !slices.Equal(got, want) || pages != 2 {
			f.Errorf("got %d results in %d pages, want 12 in 2", len(got), pages)
		}
	})
	run("a waiting reader is woken", func(f fixture) {
		cursor := must(f.reader.After(f.Context(), ResultsOnly, "", 1)).Cursor
		ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
		defer cancel()
		go f.endMany(1, 0)
		f.reader.Await(ctx, ResultsOnly, cursor)
		if got, _ := f.readAll(cursor, 10); len(got) != 1 || ctx.Err() != nil {
			f.Errorf("got %v, %v", got, ctx.Err())
		}
	})
	run("a cursor expires only when a result after it is deleted", func(f fixture) {
		before := must(f.reader.After(f.Context(), ResultsOnly, "", 1)).Cursor
		f.end("old", time.Now().Add(-25*time.Hour), 0)
		behind := must(f.reader.After(f.Context(), ResultsOnly, "", 1)).Cursor
		kept := f.end("new", time.Now(), 0)
		f.sweep(DefaultSettings())
		if _, err := f.reader.After(f.Context(), ResultsOnly, before, 1); !errors.Is(err, ErrCursorExpired) {
			f.Errorf("the old cursor gave %v", err)
		}
		for _, cursor := range []string{behind, ""} {
			if got, _ := f.readAll(cursor, 10); !slices.Equal(got, []string{kept}) {
				f.Errorf("after %q came %v, want %s", cursor, got, kept)
			}
		}
		if must(f.store.Creation(f.Context(), "old")) != nil || must(f.store.Creation(f.Context(), "new")) == nil {
			f.Error("an idempotency key must last as long as its result, and no longer")
		}
	})
	run("count and size are bounded", func(f fixture) {
		all, limits := f.endMany(70, 1000), DefaultSettings()
		limits.MaxCount = 5
		f.sweep(limits)
		if got, _ := f.readAll("", 100); !slices.Equal(got, all[65:]) {
			f.Errorf("kept %v, want %v", got, all[65:])
		}
		limits.MaxBytes = 2500
		for len(must(f.reader.Entries(f.Context()))) > 2 {
			f.sweep(limits)
		}
		if got, _ := f.readAll("", 100); !slices.Equal(got, all[68:]) {
			f.Errorf("kept %v, want %v", got, all[68:])
		}
	})
	run("a made-up cursor is refused", func(f fixture) {
		for _, cursor := range []string{"12", "c", "c-1", "c1x", "c1.", "c1.0", "c1.x.0", "c1.0.0.0", "c99999999"} {
			if _, err := f.reader.After(f.Context(), ResultsOnly, cursor, 1); !errors.Is(err, ErrBadCursor) {
				f.Errorf("%q gave %v", cursor, err)
			}
		}
	})
	run("cursors are plain while a released node is there, and read either way", func(f fixture) {
		f.endMany(1, 0)
		mixed := NewReader(f.Context(), f.store, func() bool { return true })
		plain, checked := must(mixed.After(f.Context(), ResultsOnly, "", 1)).Cursor, must(f.reader.After(f.Context(), ResultsOnly, "", 1)).Cursor
		if want := fmt.Sprint("c", must(f.store.ResultSpan(f.Context())).Results.Newest); plain != want || checked == want {
			f.Fatalf("the cursors are %q and %q", plain, checked)
		}
		want := f.endMany(2, 0)
		for _, cursor := range []string{plain, checked} {
			if got, _ := f.readAll(cursor, 10); !slices.Equal(got, want) {
				f.Errorf("after %q came %v, want %v", cursor, got, want)
			}
		}
	})
	run("a cursor at a revision that another result has now is refused", func(f fixture) {
		f.endMany(2, 0)
		from := must(parseCursor(must(f.reader.After(f.Context(), ResultsOnly, "", 1)).Cursor))
		from.match++
		if _, err := f.reader.After(f.Context(), ResultsOnly, from.String(), 1); !errors.Is(err, ErrCursorRestored) {
			f.Errorf("got %v", err)
		}
	})
	run("a full etcd is swept, and no cursor skips what went", func(f fixture) {
		all, limits := f.endMany(3, 0), DefaultSettings()
		limits.MaxCount = 2
		atFloor := must(f.reader.After(f.Context(), ResultsOnly, "", 1)).Cursor
		f.sweep(limits)
		alarm := func(action etcdserverpb.AlarmRequest_AlarmAction) {
			must(etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Alarm(f.Context(),
				&etcdserverpb.AlarmRequest{Action: action, MemberID: 1, Alarm: etcdserverpb.AlarmType_NOSPACE}))
		}
		alarm(etcdserverpb.AlarmRequest_ACTIVATE)
		defer alarm(etcdserverpb.AlarmRequest_DEACTIVATE)
		if !must(f.store.Full(f.Context())) {
			f.Fatal("etcd is not full")
		}
		limits.MaxCount = 1
		for len(must(f.reader.Entries(f.Context()))) > 1 {
			f.sweep(limits)
		}
		if _, err := f.reader.After(f.Context(), ResultsOnly, atFloor, 10); !errors.Is(err, ErrCursorExpired) {
			f.Errorf("the old cursor gave %v", err)
		}
		if got, _ := f.readAll("", 10); !slices.Equal(got, all[2:]) {
			f.Errorf("kept %v, want %v", got, all[2:])
		}
	})
	run("by default, history is kept for five minutes", func(f fixture) {
		for age, due := range map[time.Duration]bool{4 * time.Minute: false, 5 * time.Minute: true} {
			history := f.sweeper(DefaultSettings()).compactor
			history.noted = time.Now().Add(-age)
			if err := history.step(f.Context()); err != nil || (history.revision > 0) != due {
				f.Errorf("after %v: %+v, %v", age, history, err)
			}
		}
	})
	run("history is compacted, and cursors outlive it", func(f fixture) {
		cursor := must(f.reader.After(f.Context(), ResultsOnly, "", 1)).Cursor
		want, limits := f.endMany(3, 0), DefaultSettings()
		limits.CompactEvery = time.Nanosecond
		history := f.sweeper(limits).compactor
		for range 3 {
			if err := history.step(f.Context()); err != nil {
				f.Fatal(err)
			}
		}
		if _, err := client.Get(f.Context(), "x", clientv3.WithRev(2)); !errors.Is(err, rpctypes.ErrCompacted) {
			f.Errorf("reading an old revision gave %v", err)
		}
		f.reader = NewReader(f.Context(), f.store, never)
		if got, _ := f.readAll(cursor, 10); !slices.Equal(got, want) {
			f.Errorf("got %v, want %v", got, want)
		}
	})
}
