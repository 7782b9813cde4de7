package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/base/wait"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func init() {
	register[nodesCommand]("nodes", "List the nodes and their load.")
	register[drainCommand]("drain", "Move a node's matches to the others, and stop it.")
}

type nodesCommand struct{ callFlags }

func (c *nodesCommand) Run(env *Env) error {
	api, err := c.client()
	if err != nil {
		return err
	}
	reply, err := api.Cluster.ListNodes(env.Context, connect.NewRequest(new(rallyv1.ListNodesRequest)))
	if err != nil {
		return err
	}
	return c.show(env, reply.Msg, func(t *table) {
		t.row("NAME", "STATE", "MATCHES", "STANDBYS", "PLAYERS", "CPU", "LATENESS", "REGION", "GAMES")
		for _, node := range reply.Msg.GetNodes() {
			var games []string
			for _, hosted := range node.GetGames() {
				games = append(games, fmt.Sprintf("%s@%d", hosted.GetName(), hosted.GetVersion()))
			}
			t.row(node.GetName(), nodeState(node), node.GetMatches(), node.GetStandbys(), node.GetPlayers(), fmt.Sprintf("%.0f%%", 100*node.GetCpu()),
				fmt.Sprintf("%.1fms", node.GetTickLatenessMs()), node.GetRegion(), strings.Join(games, ","))
		}
	})
}

func nodeState(node *rallyv1.Node) string {
	switch {
	case node.GetDraining():
		return "draining"
	case node.GetUnreachable():
		return "unreachable"
	case node.GetOverloaded():
		return "overloaded"
	}
	return "ready"
}

type drainCommand struct {
	callFlags
	Node string        `arg:"" help:"The node's name, as 'rally nodes' shows it."`
	Wait time.Duration `placeholder:"DURATION" help:"Wait this long for the node to leave the cluster, and fail if it has not."`
}

func (c *drainCommand) Run(env *Env) error {
	api, err := c.client()
	if err != nil {
		return err
	}
	reply, err := api.Cluster.DrainNode(env.Context, connect.NewRequest(&rallyv1.DrainNodeRequest{Name: c.Node}))
	if err != nil {
		return err
	}
	outcome := "is draining"
	if c.Wait > 0 {
		if err := c.awaitExit(env.Context, api, reply.Msg.GetNodes()); err != nil {
			return err
		}
		outcome = "has left"
	}
	return c.show(env, reply.Msg, func(t *table) { t.row(c.Node + " " + outcome) })
}

// awaitExit tells the drained node by its start time, since another may take its name at once.
func (c *drainCommand) awaitExit(ctx context.Context, api *apiclient.Client, before []*rallyv1.Node) error {
	drained := func(node *rallyv1.Node) bool {
		return node.GetName() == c.Node && slices.ContainsFunc(before, func(old *rallyv1.Node) bool {
			return old.GetName() == c.Node && old.GetStartTime().AsTime().Equal(node.GetStartTime().AsTime())
		})
	}
	ctx, cancel := context.WithTimeout(ctx, c.Wait)
	defer cancel()
	why := "no node answered"
	for {
		reply, err := api.Cluster.ListNodes(ctx, connect.NewRequest(new(rallyv1.ListNodesRequest)))
		if err == nil && !slices.ContainsFunc(reply.Msg.GetNodes(), drained) {
			return nil
		}
		if err == nil {
			why = "it is still a member: see its log, and whether it can use etcd"
		} else if ctx.Err() == nil {
			why = fmt.Sprintf("%v; --api must name a node that stays", err)
		}
		if !wait.Sleep(ctx, 200*time.Millisecond) {
			return fmt.Errorf("%s was not seen to leave within %s: %s", c.Node, c.Wait, why)
		}
	}
}
