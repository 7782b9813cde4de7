//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const seeks = 100

// measureSeeks has eight bots play the game of `rally new` in real time, and then asks for ticks all through it.
func measureSeeks(t testcluster.T, play time.Duration) {
	root, err := testcluster.Root()
	must(t, err)
	binary := filepath.Join(root, "bin", "starter")
	build := exec.Command("go", "build", "-o", binary, "./examples/starter")
	build.Dir, build.Stderr = root, os.Stderr
	must(t, build.Run())
	storage, err := os.MkdirTemp("", "rally-storage-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(storage) })
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1, Binary: binary, Args: []string{"--storage", storage}})
	bots := cluster.CommandOf(binary, "load", "--game=gems", "--players=8", "--match-size=8", "--duration", play.String())
	bots.Stderr = os.Stderr
	must(t, bots.Run())

	ctx, matches := context.Background(), matchesOf(cluster)
	ended, err := matches.ListResults(ctx, connect.NewRequest(new(rallyv1.ListResultsRequest)))
	must(t, err)
	result := ended.Msg.GetResults()[0]
	fmt.Printf("A tick of a replay that has %d: %s\n", result.GetFullTick(), timed(seeks, time.Second, func(i int) {
		tick := result.GetFullTick() * uint64(i+1) / (seeks + 1)
		state, err := matches.GetMatchState(ctx, connect.NewRequest(&rallyv1.GetMatchStateRequest{MatchId: result.GetMatchId(), Tick: &tick}))
		must(t, err)
		if state.Msg.GetTick() != tick || len(state.Msg.GetEntities()) == 0 {
			t.Fatalf("for tick %d, the state is %v", tick, state.Msg)
		}
	}))
}
