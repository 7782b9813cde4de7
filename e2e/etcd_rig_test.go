//go:build unix

package e2e

import (
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"

	"connectrpc.com/connect"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const duels = "queues:\n  duel: {game: probe, teams: 2, teamSize: 1}\n"

// onEachEtcd runs a test on the oldest etcd that Rally supports, and on the newest.
func onEachEtcd(t *testing.T, test func(*testing.T, testcluster.EtcdBuild)) {
	t.Parallel()
	for _, build := range []testcluster.EtcdBuild{testcluster.InstalledEtcd, testcluster.EmbeddedEtcd} {
		t.Run(string(build), func(t *testing.T) {
			if _, err := exec.LookPath("etcd"); err != nil && build == testcluster.InstalledEtcd {
				t.Skip("etcd is not installed")
			}
			t.Parallel()
			test(t, build)
		})
	}
}

// etcdRig is a cluster on default settings, with an etcd that the test breaks.
type etcdRig struct {
	faulty
	api apiRig
}

func startOn(t *testing.T, members []*testcluster.EtcdMember, options testcluster.Options) etcdRig {
	t.Helper()
	var endpoints []string
	for _, member := range members {
		endpoints = append(endpoints, member.Endpoint)
	}
	options.Etcd, options.Config = strings.Join(endpoints, ","), duels+options.Config
	api := startAPIRig(t, options)
	return etcdRig{faulty{api.Cluster, t}, api}
}

// start waits out an overloaded machine, and returns a protected match with its one player.
func (r etcdRig) start() (id string, player seated) {
	r.t.Helper()
	var created *connect.Response[rallyv1.CreateMatchResponse]
	request := &rallyv1.CreateMatchRequest{Key: rand.Text(), Game: "probe", Seats: []*rallyv1.SeatRequest{{PlayerId: "ada"}}}
	testcluster.Eventually(r.t, "a new match", func() bool {
		var err error
		created, err = r.matches().CreateMatch(r.t.Context(), connect.NewRequest(request))
		return err == nil
	})
	id, player = created.Msg.GetMatch().GetId(), r.join(created.Msg.GetSeats()[0].GetToken())
	r.protected(id)
	return id, player
}

// finish stores the results of some new matches.
func (r etcdRig) finish(count int) (ids []string) {
	r.t.Helper()
	for range count {
		id, _ := r.start()
		ids = append(ids, r.api.end(id).GetId())
	}
	return ids
}

// duel needs a matchmaker that watches the tickets, and a watch on one of them.
func (r etcdRig) duel(name string) {
	r.t.Helper()
	first := r.api.ticket("duel", name+"-1")
	stream, err := r.api.typed().Tickets.WatchTicket(r.api.patiently(), connect.NewRequest(&rallyv1.WatchTicketRequest{TicketId: first}))
	r.must(err)
	defer stream.Close()
	stream.Receive()
	r.api.ticket("duel", name+"-2")
	for stream.Msg().GetTicket().GetMatchId() == "" {
		if !stream.Receive() {
			r.t.Fatalf("the ticket's stream ended: %v", stream.Err())
		}
	}
}

// everyNode waits until a metric has a value on each running node.
func (r etcdRig) everyNode(metric string, want float64) {
	r.t.Helper()
	for _, node := range r.Nodes {
		if r.reachable(node.Name) {
			testcluster.Eventually(r.t, metric+" to settle on "+node.Name, func() bool { return node.Metric(metric) == want })
		}
	}
}

func (r etcdRig) logged(text string) (times int) {
	for _, node := range r.Nodes {
		times += strings.Count(node.Log(), text)
	}
	return times
}

func etcdAdmin(t *testing.T, member *testcluster.EtcdMember, user, password string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{member.Endpoint}, Username: user, Password: password, Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// succeeds returns a function that fails the test if the call that it is given did.
func succeeds(t *testing.T) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
}

// requirePasswords makes the users root and rally, which has rights to its prefix alone.
func requirePasswords(t *testing.T, member *testcluster.EtcdMember, password string) {
	admin, ctx, done := etcdAdmin(t, member, "", ""), t.Context(), succeeds(t)
	for _, name := range []string{"root", "rally"} {
		done(admin.UserAdd(ctx, name, password))
		done(admin.RoleAdd(ctx, name))
		done(admin.UserGrantRole(ctx, name, name))
	}
	done(admin.RoleGrantPermission(ctx, "rally", "/rally/", clientv3.GetPrefixRangeEnd("/rally/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	done(admin.AuthEnable(ctx))
}
