//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

func TestNewOwnerDiesJustAfterTakingAStandby(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{})
	f.underLoad(load.Options{Players: 6, Transport: client.UDP}, func(matches []string) {
		for range 2 {
			for _, id := range matches {
				f.protected(id)
			}
			f.owner(matches[0]).Kill()
		}
		f.playing(matches...)
		f.await(matches[0], "the third epoch", func(m *rallyv1.Match) bool { return m.GetEpoch() >= 3 && m.GetStandby() == "" })
	})
}

func TestNodePausedPastItsLeaseRejoins(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{})
	f.underLoad(load.Options{Players: 6}, func(matches []string) {
		paused := f.owner(matches[0])
		paused.Pause()
		witness := f.owner(matches[0])
		testcluster.Eventually(t, "the lease to run out", func() bool { return len(witness.Members()) == 2 })
		f.playing(matches...)
		paused.Resume()
		f.agree()
		f.playing(matches...)
		testcluster.Eventually(t, "each match to be counted once, by its one owner", func() bool {
			listed, err := rallyv1connect.NewClusterServiceClient(f.HTTP, paused.API).ListNodes(t.Context(), connect.NewRequest(&rallyv1.ListNodesRequest{}))
			f.must(err)
			var owned, players int32
			for _, node := range listed.Msg.GetNodes() {
				if float64(node.GetMatches()) != f.Node(node.GetName()).Metric("rally_matches") {
					return false
				}
				owned, players = owned+node.GetMatches(), players+node.GetPlayers()
			}
			return owned == 3 && players == 6
		})
		testcluster.Eventually(t, "a new match on the node that was paused", func() bool {
			id, _ := f.create("probe", "ada")
			return f.owner(id) == paused
		})
	})
}

func TestOwnerCutOffFromAllButItsPlayers(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("cutting a node off needs Linux")
	}
	t.Parallel()
	f := startFaulty(t, testcluster.Options{Cuttable: true})
	id, tokens := f.create("probe", "ada", "bob")
	ada, bob := f.join(tokens[0], client.WithTransport(client.UDP)), f.join(tokens[1], client.WithTransport(client.WebSocket))
	ada.echo("before")
	owner := f.owner(id)
	owner.Cut()
	ada.echo("during")
	bob.expect("before", "during")
	if ada.Info().Node == owner.Name || bob.Info().Node == owner.Name {
		t.Errorf("an event came from %s, which could not commit it", owner.Name)
	}
	owner.Heal()
	testcluster.Eventually(t, "the old owner to let go", func() bool { return owner.Metric("rally_matches") == 0 })
	bob.echo("after")
	ada.expect("after")
}

// outage is a player's network, which can be switched off.
type outage struct{ down atomic.Bool }

type outageConn struct {
	net.Conn
	*outage
}

func (o *outage) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return outageConn{conn, o}, nil
}

func (c outageConn) Write(packet []byte) (int, error) {
	if c.down.Load() {
		return len(packet), nil
	}
	return c.Conn.Write(packet)
}

func (c outageConn) Read(packet []byte) (int, error) {
	for {
		if size, err := c.Conn.Read(packet); err != nil || !c.down.Load() {
			return size, err
		}
	}
}

func TestOwnerDiesWhileAPlayerIsAway(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{Nodes: 2})
	id, tokens := f.create("probe", "ada", "bob")
	var tunnel outage
	ada, bob := f.join(tokens[0]), f.join(tokens[1], client.WithTransport(client.UDP), client.WithDialer(tunnel.dial))
	tunnel.down.Store(true)
	back := time.Now().Add(10 * time.Second)
	var missed []string
	for i := 0; i <= 20 || time.Now().Before(back); i++ {
		if i == 10 {
			f.owner(id).Kill()
		}
		missed = append(missed, fmt.Sprint("event ", i))
		ada.echo(missed[i])
		time.Sleep(100 * time.Millisecond)
	}
	tunnel.down.Store(false)
	bob.expect(missed...)
	bob.echo("back")
}

func TestSeatChangesOutliveTheOwner(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{})
	id, tokens := f.create("probe", "ada")
	add := func() string {
		added, err := f.matches().AddSeats(t.Context(), connect.NewRequest(&rallyv1.AddSeatsRequest{
			Key: "party", MatchId: id, Seats: []*rallyv1.SeatRequest{{PlayerId: "bob"}},
		}))
		f.must(err)
		return added.Msg.GetSeats()[0].GetToken()
	}
	owner := f.owner(id)
	token := add()
	owner.Kill()
	f.join(token).echo("added")
	add()

	owner = f.owner(id)
	_, err := f.matches().RemoveSeat(t.Context(), connect.NewRequest(&rallyv1.RemoveSeatRequest{MatchId: id, PlayerId: "ada"}))
	f.must(err)
	owner.Kill()
	if _, err := client.Join(t.Context(), tokens[0]); !errors.Is(err, client.ErrSeatGone) {
		t.Errorf("joining a removed seat: %v", err)
	}
	seats := f.await(id, "a new owner", func(m *rallyv1.Match) bool { return f.reachable(m.GetNode()) }).GetSeats()
	if len(seats) != 1 || seats[0].GetPlayerId() != "bob" {
		t.Errorf("the seats are %v, want bob's alone", seats)
	}
}

func TestMatchWithoutOwnerOrStandbyIsLost(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{Nodes: 1, Config: "    lostAfter: 1s\n"})
	id, tokens := f.create("probe", "ada")
	f.Nodes[0].Restart()
	if result := f.result(id); result.GetReason() != rallyv1.EndReason_END_REASON_LOST {
		t.Errorf("the result is %v", result)
	}
	if _, err := client.Join(t.Context(), tokens[0]); !errors.Is(err, client.ErrMatchOver) {
		t.Errorf("joining a lost match: %v", err)
	}
	listed, err := f.matches().ListResults(t.Context(), connect.NewRequest(&rallyv1.ListResultsRequest{}))
	f.must(err)
	if results := listed.Msg.GetResults(); len(results) != 1 {
		t.Errorf("the results are %v, want one", results)
	}
}

func TestRollingRestartLosesNothing(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{})
	f.underLoad(load.Options{Players: 6, Transport: client.WebSocket}, func(matches []string) {
		var migrations float64
		for i, node := range f.Nodes {
			if i == 0 {
				f.must(f.Command("drain", node.Name).Run())
				f.must(node.Wait())
			} else {
				migrations += node.Metric("rally_migrations_total")
				node.Drain()
			}
			node.Restart()
			f.agree()
		}
		f.playing(matches...)
		if migrations == 0 || slices.ContainsFunc(matches, func(id string) bool { return f.protected(id).GetEpoch() == 1 }) {
			t.Errorf("not every match moved; %v migrations were counted", migrations)
		}
	})
}
