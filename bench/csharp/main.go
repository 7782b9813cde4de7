//go:build unix

// Command csharp measures the C# client against a real node: what a frame costs on .NET and on Mono, and how
// long a command takes to come back over a lossy link, beside the Go client.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"text/tabwriter"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/examples/swarm"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// neverOverloaded keeps a busy machine from making the node refuse matches.
const neverOverloaded = "tuning: {cluster: {maxCPU: 1000, maxLateness: 1h}}"

func main() {
	testcluster.Main(probe.Game, swarm.Game)
	seconds := flag.Int("seconds", 30, "how long to measure each part, after a warm-up of 5 s")
	only := flag.String("only", "", "frames or echoes, for that part alone")
	flag.Parse()
	if missing := testcluster.CSharpMissing("mono"); missing != "" {
		fmt.Printf("SKIPPED the C# client: %s is not installed\n", missing)
		return
	}
	err := testcluster.Run(func(t testcluster.T) {
		if *seconds < 1 || *only != "" && *only != "frames" && *only != "echoes" {
			t.Fatalf("-seconds must be 1 or more, and -only frames or echoes")
		}
		if *only != "echoes" {
			frames(t, *seconds)
		}
		if *only != "frames" {
			echoes(t, *seconds)
		}
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "csharp:", err)
		os.Exit(1)
	}
}

func must(t testcluster.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// seat starts a match for one, and gives the token and a function that ends the match.
func seat(t testcluster.T, cluster *testcluster.Cluster, game string, params map[string]any) (token string, end func()) {
	given, err := structpb.NewStruct(params)
	must(t, err)
	api, ctx := rallyv1connect.NewMatchServiceClient(cluster.HTTP, cluster.API()), context.Background()
	reply, err := api.CreateMatch(ctx, connect.NewRequest(&rallyv1.CreateMatchRequest{Game: game, Params: given, Seats: []*rallyv1.SeatRequest{{PlayerId: "ann"}}}))
	must(t, err)
	return reply.Msg.Seats[0].Token, func() {
		_, err := api.EndMatch(ctx, connect.NewRequest(&rallyv1.EndMatchRequest{MatchId: reply.Msg.Match.Id}))
		must(t, err)
	}
}

// figuresOf runs a program that prints JSON.
func figuresOf[T any](command *exec.Cmd) (figures T, err error) {
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err == nil {
		err = json.Unmarshal(output, &figures)
	}
	return figures, err
}

func verdict(met bool, target string) string {
	if met {
		return "met (" + target + ")"
	}
	return "MISSED (" + target + ")"
}

// frameCost has times in milliseconds a frame. CPU is that of the whole process, and Median and P99 the
// time that the game's thread spent in the client. Allocated is the bytes of all its threads, over the whole run.
type frameCost struct {
	CPU, Median, P99                            float64
	Allocated, Packets, Drawn, Changed, Resumes int
}

func frames(t testcluster.T, seconds int) {
	const moving, cpuTarget = 200, 500 * time.Microsecond
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1, Config: neverOverloaded})
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "runtime\tdrawn\tchanged\tCPU ms a frame\tgame thread p50\tp99\tpackets in\tresumes\tbytes allocated\ttarget")
	for _, runtime := range testcluster.CSharpRuntimes {
		token, end := seat(t, cluster, "swarm", map[string]any{"entities": moving, "moving": moving, "inView": 10 * moving})
		cost, err := figuresOf[frameCost](testcluster.CSharp(t, runtime, "frames", token, fmt.Sprint(seconds)))
		must(t, err)
		end()
		met := cost.Drawn >= moving && cost.CPU < cpuTarget.Seconds()*1000 && cost.Allocated == 0
		fmt.Fprintf(table, "%s\t%d\t%d\t%.3f\t%.3f\t%.3f\t%d\t%d\t%d\t%s\n", runtime, cost.Drawn, cost.Changed, cost.CPU, cost.Median, cost.P99,
			cost.Packets, cost.Resumes, cost.Allocated, verdict(met, fmt.Sprint(cpuTarget, ", no allocation")))
	}
	must(t, table.Flush())
}
