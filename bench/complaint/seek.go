//go:build unix

package main

import (
	"context"
	"fmt"
	"math"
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
func measureSeeks(t testcluster.T, play time.Duration, replays string) {
	root, err := testcluster.Root()
	must(t, err)
	binary := filepath.Join(root, "bin", "starter")
	build := exec.Command("go", "build", "-o", binary, "./examples/starter")
	build.Dir, build.Stderr = root, os.Stderr
	must(t, build.Run())
	if replays == "" {
		replays, err = os.MkdirTemp("", "rally-replays-")
		must(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(replays) })
	}
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1, Binary: binary, Args: []string{"--replay-dir", replays}})
	if recordedIn(replays) == "" {
		bots := cluster.CommandOf(binary, "load", "--game=gems", "--players=8", "--match-size=8", "--duration", play.String())
		bots.Stderr = os.Stderr
		must(t, bots.Run())
	}

	stateAt := func(tick uint64) *rallyv1.GetMatchStateResponse {
		request := &rallyv1.GetMatchStateRequest{MatchId: recordedIn(replays), Tick: &tick}
		state, err := matchesOf(cluster).GetMatchState(context.Background(), connect.NewRequest(request))
		must(t, err)
		return state.Msg
	}
	last := stateAt(math.MaxUint32).GetTick()
	fmt.Printf("A tick of a replay that has %d: %s\n", last, timed(seeks, time.Second, func(i int) {
		tick := last * uint64(i+1) / seeks
		if state := stateAt(tick); state.GetTick() != tick || len(state.GetEntities()) == 0 {
			t.Fatalf("for tick %d, the state is %v", tick, state)
		}
	}))
}

// recordedIn gives the id of a match that has a replay in a folder, or nothing.
func recordedIn(replays string) string {
	segments, _ := filepath.Glob(filepath.Join(replays, "*", "*.replay"))
	if len(segments) == 0 {
		return ""
	}
	return filepath.Base(filepath.Dir(segments[0]))
}
