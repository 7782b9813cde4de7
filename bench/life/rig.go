//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// settle outlasts what follows a match's start: its summaries, and the note in its record that it sleeps.
const settle = 12 * time.Second

type rig struct {
	*testcluster.Cluster
	t testcluster.T
}

func start(t testcluster.T, args ...string) rig {
	return rig{testcluster.Start(t, testcluster.Options{Args: args}), t}
}

func (r rig) must(err error) {
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

// each runs a task for every number under count, some at once.
func (r rig) each(count, atOnce int, task func(i int) error) {
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return task(i) })
	}
	r.must(group.Wait())
}

// create returns the tokens of some new matches, two for each. It waits out a cluster that says it is overloaded.
func (r rig) create(count int, awake bool, parkFor time.Duration) []string {
	tokens := make([]string, 2*count)
	params := &structpb.Struct{Fields: map[string]*structpb.Value{"Awake": structpb.NewBoolValue(awake)}}
	r.each(count, 48, func(i int) error {
		request := &rallyv1.CreateMatchRequest{
			Game: room.Name, Params: params, Lifetime: &rallyv1.Lifetime{ParkFor: durationpb.New(parkFor)},
			Seats: []*rallyv1.SeatRequest{{PlayerId: fmt.Sprint("ada-", i)}, {PlayerId: fmt.Sprint("bo-", i)}},
		}
		for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
			created, err := rallyv1connect.NewMatchServiceClient(r.HTTP, r.Nodes[i%len(r.Nodes)].API).CreateMatch(context.Background(), connect.NewRequest(request))
			if err == nil {
				tokens[2*i], tokens[2*i+1] = created.Msg.GetSeats()[0].GetToken(), created.Msg.GetSeats()[1].GetToken()
			}
			if connect.CodeOf(err) != connect.CodeResourceExhausted || time.Since(began) > time.Minute {
				return err
			}
		}
	})
	return tokens
}

// join returns once a player has its first snapshot.
func join(token string) (*client.Client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	player, err := client.Join(ctx, token)
	for err == nil {
		var update client.Update
		update, err = player.Next(ctx)
		if _, ok := update.(*client.Snapshot); ok {
			break
		}
	}
	return player, err
}

func (r rig) sum(metric string) (sum float64) {
	for _, node := range r.Nodes {
		sum += node.Metric(metric)
	}
	return sum
}

// cpu is the share of one core that all the nodes together use over the next span.
func (r rig) cpu(name string) float64 {
	spent := func() (total time.Duration) {
		for _, node := range r.Nodes {
			// This is the clock that clock_getcpuclockid gives.
			var clock unix.Timespec
			r.must(unix.ClockGettime(int32(^node.PID()<<3|2), &clock))
			total += time.Duration(clock.Nano())
		}
		return total
	}
	before, began := spent(), time.Now()
	if *profile != "" {
		_, samples := r.Nodes[0].Get("/debug/pprof/profile?seconds=9")
		r.must(os.WriteFile(filepath.Join(*profile, name+".pprof"), []byte(samples), 0o600))
	}
	time.Sleep(time.Until(began.Add(*span)))
	return float64(spent()-before) / float64(time.Since(began))
}

var heapAlloc = regexp.MustCompile(`# HeapAlloc = (\d+)`)

// heap is the mean of the nodes' live heaps, in MB. The second collection empties their pools.
func (r rig) heap() (mean float64) {
	for _, node := range r.Nodes {
		node.Get("/debug/pprof/heap?gc=1")
		_, page := node.Get("/debug/pprof/heap?gc=1&debug=1")
		found := heapAlloc.FindStringSubmatch(page)
		if found == nil {
			r.t.Fatalf("%s gives no heap profile", node.Name)
		}
		if *profile != "" {
			_, samples := node.Get("/debug/pprof/heap")
			r.must(os.WriteFile(filepath.Join(*profile, "heap.pprof"), []byte(samples), 0o600))
		}
		bytes, _ := strconv.ParseFloat(found[1], 64)
		mean += bytes / 1e6 / float64(len(r.Nodes))
	}
	return mean
}
