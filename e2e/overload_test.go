//go:build unix

package e2e

import (
	"context"
	"net"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/testcluster"
)

// onAndOff repeats a fault until the returned function is called, or the test ends.
func onAndOff(t *testing.T, on, off time.Duration, begin, end func()) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var repeating sync.WaitGroup
	repeating.Go(func() {
		for wait.Sleep(ctx, off) {
			begin()
			wait.Sleep(ctx, on)
			end()
		}
	})
	stop = func() { cancel(); repeating.Wait() }
	t.Cleanup(stop)
	return stop
}

// alone is the one node of a cluster on default settings.
type alone struct {
	faulty
	node *testcluster.Node
}

func startAlone(t *testing.T, games string) alone {
	t.Helper()
	f := startOnDefaults(t, testcluster.Options{Nodes: 1, Games: games})
	return alone{f, f.Nodes[0]}
}

func (a alone) awaitOverload(cause string) {
	a.t.Helper()
	testcluster.Eventually(a.t, "an overload by "+cause, func() bool { return logsLine(a.node, "overloaded", "cause="+cause) })
	if a.takesMatch() || a.node.Metric("rally_overloaded") != 1 {
		a.t.Error("the overloaded node took a match, or its metric does not show it")
	}
}

// awaitTicks waits for so many more ticks of any match.
func (a alone) awaitTicks(more float64) {
	a.t.Helper()
	const ticks = "rally_tick_lateness_seconds_count"
	goal := a.node.Metric(ticks) + more
	testcluster.Eventually(a.t, "more ticks", func() bool { return a.node.Metric(ticks) >= goal })
}

func (a alone) wantNeverOverloaded() {
	a.t.Helper()
	if logsLine(a.node, "overloaded") || !a.takesMatch() {
		a.t.Fatal("the node was overloaded")
	}
}

func TestNodeRefusesMatchesWhenMostPlayersMissInputsAndNotForAFew(t *testing.T) {
	a := startAlone(t, at10Hz)
	unlucky, others := newBadNetwork(t, a.Cluster, netsim.Profile{}), newBadNetwork(t, a.Cluster, netsim.Profile{})
	// Every match has a player on a bad link and one who sends no inputs. In the first, all links are bad.
	for match := range 5 {
		_, tokens := a.create("probe", "unlucky", "idle", "ada", "bo")
		for seat, token := range tokens {
			network := others
			if match == 0 || seat == 0 {
				network = unlucky
			}
			player := a.join(token, client.WithTransport(client.WebSocket), client.WithDialer(network.dial))
			if seat != 1 {
				a.must(player.SetInput(make([]byte, 8)))
			}
		}
	}
	stall := func(network badNetwork) {
		link := network[a.node.WS]
		onAndOff(t, 700*time.Millisecond, 200*time.Millisecond, func() { link.SetDown(true, false) }, func() { link.SetDown(false, false) })
	}
	stall(unlucky)
	a.awaitTicks(5 * 50)
	a.wantNeverOverloaded()
	stall(others)
	a.awaitOverload("missed_inputs")
}

func TestNodeRefusesMatchesWhileTheKernelDropsItsPackets(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux counts a socket's drops")
	}
	a := startAlone(t, at10Hz)
	a.create("probe", "ada")
	conn, err := net.Dial("udp", a.node.UDP)
	a.must(err)
	defer conn.Close()
	// While the node is kept from reading, it is sent twice what its socket can hold.
	datagram := make([]byte, 32<<10)
	stop := onAndOff(t, 0, 400*time.Millisecond, func() {
		a.node.Pause()
		for range 512 {
			_, _ = conn.Write(datagram)
		}
	}, a.node.Resume)
	testcluster.Eventually(t, "an overload", func() bool { return logsLine(a.node, "overloaded") })
	stop()
	a.awaitOverload("dropped_packets")
	if a.node.Metric("rally_drops_total", `reason="receive_buffer_full"`) < 512 || a.node.Metric("rally_udp_backlog_seconds_sum") == 0 {
		t.Error("the drops or the backlog are not in the metrics")
	}
	testcluster.Eventually(t, "the node to recover", a.takesMatch)
}

func TestBusyHostOverloadsAFastGameAndNotASlowOne(t *testing.T) {
	fast, slow := startAlone(t, ""), startAlone(t, at10Hz)
	var calm []func()
	for _, a := range []alone{fast, slow} {
		a.create("probe", "ada")
		// The node waits for its turn on the CPU, which makes its median tick about 20 ms late.
		calm = append(calm, onAndOff(t, 45*time.Millisecond, 8*time.Millisecond, a.node.Pause, a.node.Resume))
	}
	slow.awaitTicks(50)
	testcluster.Eventually(t, "an overload", func() bool { return logsLine(fast.node, "overloaded") })
	for _, stop := range calm {
		stop()
	}
	slow.wantNeverOverloaded()
	fast.awaitOverload("late_ticks")
	if late, ticks := slow.node.Metric("rally_tick_lateness_seconds_sum"), slow.node.Metric("rally_tick_lateness_seconds_count"); late/ticks < 0.010 {
		t.Errorf("the slow game's ticks were only %.1f ms late", 1000*late/ticks)
	}
}
