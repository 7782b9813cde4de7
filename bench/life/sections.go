//go:build linux

package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/testcluster"
)

func measureIdle(t testcluster.T) {
	const matches = 1000
	r := start(t)
	show("no matches", percent(r.cpu("empty")))
	r.create(matches, false, 0)
	time.Sleep(settle)
	cpu := r.cpu("idle")
	judge("1,000 sleeping matches, nobody connected", percent(cpu), "under 2%", cpu < 0.02 && r.sum("rally_matches_asleep") == matches)
}

func measureConnected(t testcluster.T) {
	const matches = 200
	cpu := map[bool]float64{}
	for _, awake := range []bool{true, false} {
		err := testcluster.Run(func(t testcluster.T) {
			dir, err := os.MkdirTemp("", "rally-life-")
			t.Cleanup(func() { _ = os.RemoveAll(dir) })
			r := start(t, "--storage", dir)
			r.must(err)
			tokens := r.create(matches, awake, 0)
			players := make([]*client.Client, len(tokens))
			r.each(len(tokens), 16, func(i int) (err error) {
				if players[i], err = join(tokens[i]); err == nil {
					go follow(players[i])
				}
				return err
			})
			time.Sleep(settle)
			before := bytesIn(dir)
			cpu[awake] = r.cpu(fmt.Sprint("awake-", awake))
			if awake {
				show("200 matches awake at 10 Hz, 400 players", percent(cpu[true]))
			} else {
				ratio, recorded := cpu[false]/cpu[true], bytesIn(dir)-before
				judge("the same, asleep", fmt.Sprintf("%s, %.2f of that", percent(cpu[false]), ratio), "a tenth", ratio <= 0.1 && r.sum("rally_players") == 2*matches)
				judge("their replays grow by", fmt.Sprint(recorded, " bytes"), "none", recorded == 0 && before > 0)
				judgeTimes("a move, until its reply", r.move(players), 30*time.Millisecond)
			}
			for _, player := range players {
				player.Close()
			}
		})
		if err != nil {
			t.Fatalf("%v", err)
		}
	}
}

func follow(player *client.Client) {
	for err := error(nil); err == nil; {
		_, err = player.Next(context.Background())
	}
}

func bytesIn(dir string) (sum int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				sum += info.Size()
			}
		}
		return nil
	})
	return sum
}

// move has the players take turns, at about 200 moves a second in all.
func (r rig) move(players []*client.Client) []time.Duration {
	times := make([]time.Duration, 4*len(players))
	r.each(len(times), 4, func(i int) error {
		time.Sleep(15 * time.Millisecond)
		began := time.Now()
		_, err := players[i%len(players)].Request(context.Background(), []byte("move"))
		times[i] = time.Since(began)
		return err
	})
	return times
}

// measureParked takes its first figures after a round of parking too, so that both include what a node
// keeps from a burst of work: its connections, buffers and tables.
func measureParked(t testcluster.T) {
	const round, claims = 1000, 500
	played := min(*played, *parked)
	if *storage != "" {
		played = *parked
	}
	r := start(t, "--storage="+*storage)
	var tokens []string
	park := func(count int) {
		for left := count; left > 0; left -= round {
			tokens = append(tokens, r.create(min(left, round), false, 24*time.Hour)...)
			testcluster.Eventually(t, "the matches to park", func() bool { return r.sum("rally_matches") <= round })
		}
		testcluster.Eventually(t, "every match to park", func() bool { return r.sum("rally_matches") == 0 })
	}
	few := min(2*round, played)
	park(few)
	heapBefore := r.heap()
	time.Sleep(settle)
	cpuBefore := r.cpu("few-parked")
	park(played - few)
	if played < *parked {
		r.copyParked(*parked - played)
	}
	heap := r.heap()
	time.Sleep(settle)
	cpu := r.cpu("parked")
	show(fmt.Sprint(few, " parked matches"), fmt.Sprintf("%.1f MB of heap on each node, %s", heapBefore, percent(cpuBefore)))
	// The allowances are for noise. 100,000 ids alone would take 4 MB.
	judge(fmt.Sprint(*parked, " parked matches"), fmt.Sprintf("%.1f MB of heap on each node, %s", heap, percent(cpu)),
		"no growth", heap < heapBefore+1 && cpu < cpuBefore+0.003 && r.sum("rally_parkings_total") == float64(played))

	times := make([]time.Duration, min(claims, played))
	r.each(len(times), 4, func(i int) error {
		began := time.Now()
		player, err := join(tokens[2*(i*played/len(times))])
		if times[i] = time.Since(began); err == nil {
			player.Close()
		}
		return err
	})
	judgeTimes("a claim on a parked match, until its first snapshot", times, 250*time.Millisecond)
}
