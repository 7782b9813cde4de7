package load

import (
	"context"
	"strings"
	"testing"
	"time"
)

func TestALedgerTellsLossFromRepeatsAndReordering(t *testing.T) {
	for _, c := range []struct {
		seen                        []uint32
		lost, duplicated, reordered uint64
	}{
		{[]uint32{1, 2, 3, 4}, 0, 0, 0},
		{[]uint32{1, 3}, 2, 0, 0},
		{[]uint32{1, 2, 2, 1, 3, 4}, 0, 2, 0},
		{[]uint32{1, 4, 2, 3, 3}, 0, 1, 2},
		{nil, 4, 0, 0},
	} {
		var l ledger
		for _, number := range c.seen {
			l.see(number)
		}
		if l.lost(4) != c.lost || l.duplicated != c.duplicated || l.reordered != c.reordered {
			t.Errorf("%+v: got %d lost and %+v", c, l.lost(4), l)
		}
	}
}

func TestQuantilesRoundUpButNeverPassTheLongest(t *testing.T) {
	h := new(histogram)
	if got := h.quantiles(); got != (Quantiles{}) {
		t.Errorf("empty: %v", got)
	}
	for i := range 100 {
		h.add(time.Duration(i+1)*15*time.Millisecond - time.Microsecond)
	}
	h.add(time.Hour)
	if got := h.quantiles(); got != (Quantiles{P50: 765, P99: 1500, Max: 3_600_000}) {
		t.Errorf("got %v", got)
	}
}

func TestEachFaultFailsTheReport(t *testing.T) {
	if err := (Report{Players: 2, Joined: 2, Resumes: 1, InputsMissed: 1}).Err(); err != nil {
		t.Errorf("a good run: %v", err)
	}
	for _, r := range []Report{{Players: 1}, {Failed: 1}, {Lost: 1}, {Duplicated: 1}, {Reordered: 1}, {HashMismatches: 1}, {Problems: []string{"x"}}} {
		if r.Err() == nil {
			t.Errorf("%+v passes", r)
		}
	}
}

func TestAnOptionMayReachItsLimitAndNotPassIt(t *testing.T) {
	for flag, set := range map[string]func(o *Options, over int){
		"--players":     func(o *Options, over int) { o.Players = 50_000 + over },
		"--match-size":  func(o *Options, over int) { o.MatchSize = 128 + over },
		"--commands-hz": func(o *Options, over int) { o.CommandsHz = float64(1000 + over) },
	} {
		for over := range 2 {
			options := Options{APIs: []string{"unused"}, Players: 1, MatchSize: 1, Duration: time.Second}
			set(&options, over)
			if err := options.validate(); (err != nil) != (over > 0) {
				t.Errorf("%s, %d over its limit: %v", flag, over, err)
			}
		}
	}
}

func TestBadOptionsNameTheirFlag(t *testing.T) {
	for flag, spoil := range map[string]func(*Options){
		"--players":     func(o *Options) { o.Players = 0 },
		"--match-size":  func(o *Options) { o.MatchSize = 129 },
		"--duration":    func(o *Options) { o.Duration = 0 },
		"--commands-hz": func(o *Options) { o.CommandsHz = -1 },
		"--snapshot-hz": func(o *Options) { o.SnapshotHz = -1 },
	} {
		options := Options{APIs: []string{"http://127.0.0.1:0"}, Players: 1, MatchSize: 1, Duration: time.Second}
		spoil(&options)
		if _, err := Run(context.Background(), options); err == nil || !strings.HasPrefix(err.Error(), flag) {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
