package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/store/etcdembed"
	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/transport"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// rig runs nodes in this process, on one etcd.
type rig struct {
	*testing.T
	etcd     *etcdembed.Server
	settings Settings
	nodes    []*Cluster
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	settings := DefaultSettings()
	// A starved machine must not look like a fault.
	settings.Lease = 10 * time.Second
	settings.CallTimeout, settings.MaxLateness, settings.MaxCPU = time.Minute, time.Minute, 10
	settings.DrainTimeout = time.Minute
	return &rig{T: t, etcd: etcdtest.Start(t), settings: settings}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("timed out waiting for %s", what)
		}
	}
}

func (r *rig) start(self *storev1.Member, version int) *Cluster {
	definition, metrics := probe.Game, new(telemetry.Metrics)
	definition.Version, definition.TickRate, definition.SnapshotRate = version, 10, 10
	host := must(actors.NewHost(actors.Config{Games: []game.Definition{definition}, Metrics: metrics, MaxLatePeriods: r.settings.MaxLatePeriods()}))
	r.Cleanup(host.Close)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	self.Name, self.PeerAddress, self.PublicUdp = fmt.Sprint("node-", len(r.nodes)+1), listener.Addr().String(), listener.Addr().String()
	c := must(New(Config{
		Self: self, Host: host, Store: etcdtest.Open(r, store.Open, r.etcd, "/rally"), Peers: listener,
		Keys: must(keyring.New(strings.Repeat("k", 32))), Settings: r.settings, Metrics: metrics,
	}))
	r.Cleanup(c.Close)
	r.nodes = append(r.nodes, c)
	return c
}

func (r *rig) add(self *storev1.Member, version int) *Cluster {
	c := r.start(self, version)
	for _, node := range r.nodes {
		r.eventually("every node to be known", func() bool { return node.Ready() == nil && len(node.Members()) == len(r.nodes) })
	}
	return c
}

func probeMatch() *MatchRequest {
	return &MatchRequest{Game: "probe", Params: []byte("{}"), Seats: []*storev1.Seat{{PlayerId: "ada"}}}
}

func TestBurstFillsTheClusterAndNoMore(t *testing.T) {
	r := newRig(t)
	for range 3 {
		r.add(&storev1.Member{MaxMatches: 4}, 1)
	}
	var created atomic.Int32
	var callers sync.WaitGroup
	for i := range 40 {
		callers.Go(func() {
			if _, err := r.nodes[i%3].CreateMatch(t.Context(), fmt.Sprint("match-", i), probeMatch()); err == nil {
				created.Add(1)
			} else if !errors.Is(err, ErrNoRoom) {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	c := r.nodes[0]
	if err := c.Sync(t.Context()); err != nil || created.Load() != 12 || len(c.Matches()) != 12 {
		t.Fatalf("%d matches were created and %d are listed, want 12: %v", created.Load(), len(c.Matches()), err)
	}
	must(c.EndMatch(t.Context(), c.Matches()[0].GetId()))
	r.eventually("the place to be free again", func() bool {
		_, err := c.CreateMatch(t.Context(), "one more", probeMatch())
		return err == nil
	})
}

func TestPlacementByLoadRegionAndVersion(t *testing.T) {
	r := newRig(t)
	c := r.add(&storev1.Member{Region: "eu"}, 1)
	r.add(&storev1.Member{Region: "eu"}, 1)
	r.add(&storev1.Member{Region: "us"}, 2)
	made := 0
	place := func(region string, version uint32) (*storev1.Match, error) {
		request := probeMatch()
		request.Region, request.GameVersion, made = region, version, made+1
		return c.CreateMatch(t.Context(), fmt.Sprint("match-", made), request)
	}
	if newest := must(place("", 0)); newest.OwnerName != "node-3" || newest.GameVersion != 2 || newest.Standby != 0 {
		t.Errorf("with no wishes, the match is %v", newest)
	}
	first := must(place("eu", 0))
	r.eventually("a standby", func() bool { return c.roster.directory.Match(first.Id).GetStandbyName() == "node-1" })
	if second := must(place("", 1)); first.OwnerName != "node-2" || second.OwnerName != "node-1" {
		t.Errorf("two matches went to %s and %s", first.OwnerName, second.OwnerName)
	}
	if listed := c.roster.directory.Match(first.Id); !listed.GetSummary().GetRunning() {
		t.Errorf("a match that waits for nobody is listed as %v", listed.GetSummary())
	}
	if _, err := place("us", 1); !errors.Is(err, ErrUnknownGame) {
		t.Errorf("a version that the region lacks: %v", err)
	}
	if _, err := c.CreateMatch(t.Context(), first.Id, probeMatch()); !errors.Is(err, ErrConflict) {
		t.Errorf("an id that is taken: %v", err)
	}
	refused := probeMatch()
	refused.Params = []byte(`{"snapshotHz": 999}`)
	if _, err := c.CreateMatch(t.Context(), "refused", refused); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), "snapshotHz") {
		t.Errorf("params that the game refuses: %v", err)
	}

	here, there := r.nodes[1].Route(t.Context(), first.Id), r.nodes[2].Route(t.Context(), first.Id)
	if here.Place != transport.Here || there.Place != transport.Elsewhere || there.Public.UDP != c.Members()[1].GetPublicUdp() {
		t.Errorf("the routes are %+v and %+v", here, there)
	}
	if route := c.Route(t.Context(), "refused"); route.Place != transport.Ended {
		t.Errorf("the route to no match is %+v", route)
	}
}

func TestMoreMatchesThanFitATransactionMoveAtOnce(t *testing.T) {
	r := newRig(t)
	const matches = store.MaxOps + 1
	first := r.add(new(storev1.Member), 1)
	var callers sync.WaitGroup
	for i := range matches {
		callers.Go(func() { must(first.CreateMatch(t.Context(), fmt.Sprint("match-", i), probeMatch())) })
	}
	callers.Wait()
	second := r.add(new(storev1.Member), 1)
	r.eventually("every match to be protected", func() bool { return first.roster.directory.Usage(second.self).Standbys == matches })
	first.Close()
	r.eventually("every match to fail over", func() bool { return second.metrics.FailoverTime.Distribution().Count() == matches })

	third := r.start(new(storev1.Member), 1)
	if err := second.Drain(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.eventually("every match to move", func() bool { return third.metrics.Migrations.Value() == matches })
}

func TestOverloadedNodeRefusesMatchesUntilItRecovers(t *testing.T) {
	r := newRig(t)
	r.settings.MaxLateness = time.Nanosecond
	c := r.add(new(storev1.Member), 1)
	must(c.CreateMatch(t.Context(), "first", probeMatch()))
	r.eventually("overload", func() bool { return c.Members()[0].GetOverloaded() })
	if _, err := c.CreateMatch(t.Context(), "second", probeMatch()); !errors.Is(err, ErrNoRoom) || c.metrics.MatchesRefused.Value() != 1 {
		t.Errorf("on an overloaded node: %v", err)
	}
	must(c.EndMatch(t.Context(), "first"))
	r.eventually("recovery", func() bool { return !c.Members()[0].GetOverloaded() })
	must(c.CreateMatch(t.Context(), "second", probeMatch()))
}

func TestNodeMayStartBeforeEtcd(t *testing.T) {
	r := newRig(t)
	r.etcd.Stop()
	c := r.start(new(storev1.Member), 1)
	if _, err := c.CreateMatch(t.Context(), "early", probeMatch()); c.Ready() == nil || !errors.Is(err, ErrUnavailable) {
		t.Errorf("without etcd: %v", err)
	}
	if err := r.etcd.Restart(); err != nil {
		t.Fatal(err)
	}
	r.eventually("the node to join", func() bool { return c.Ready() == nil })
	must(c.CreateMatch(t.Context(), "early", probeMatch()))
}

func TestUnknownKindsAreCountedAndSkipped(t *testing.T) {
	r := newRig(t)
	newer, older := r.add(new(storev1.Member), 1), r.add(new(storev1.Member), 1)
	newer.network.Send(older.self, &peerv1.Message{Kind: 999})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := newer.roster.caller.call(ctx, older.self, new(peerv1.Call)); !errors.Is(err, errUnknownCall) || older.metrics.Drops.Value(dropUnknownKind) != 2 {
		t.Errorf("an unknown call gave %v, and the drops are %v", err, older.metrics.Drops.Values())
	}
}

func TestRecordThatLandsAfterItsNodeGaveUpEndsAsLost(t *testing.T) {
	r := newRig(t)
	c := r.add(new(storev1.Member), 1)
	must(c.store.CreateMatch(t.Context(), &storev1.Match{Format: store.Format, Id: "orphan", Epoch: 1, Owner: c.self}, nil))
	r.eventually("a result", func() bool { return c.metrics.Results.Values()["lost"] == 1 })
}

func TestEveryReasonKeepsItsNameInTheStore(t *testing.T) {
	for number, name := range logv1.Reason_name {
		if stored := storev1.EndReason(number).String(); stored != "END_"+name {
			t.Errorf("%s is stored as %s", name, stored)
		}
	}
}
