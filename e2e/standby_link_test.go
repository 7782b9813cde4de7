//go:build unix

package e2e

import (
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// audience is a match with two players and a spectator, each on another transport. None of them acts on
// silence, so when the owner freezes, only the new owner's notice can bring them over in time.
type audience struct {
	faulty
	id      string
	clients []seated
}

func newAudience(f faulty) audience {
	id, tokens := f.create("probe", "ada", "bob")
	watch, err := f.matches().Spectate(f.t.Context(), connect.NewRequest(&rallyv1.SpectateRequest{MatchId: id}))
	f.must(err)
	patient := client.WithReconnect(client.Reconnect{Silence: time.Hour})
	return audience{f, id, []seated{
		f.join(tokens[0], patient, client.WithTransport(client.UDP)),
		f.join(tokens[1], patient, client.WithTransport(client.WebSocket)),
		f.join(watch.Msg.GetToken(), patient, client.WithTransport(client.WebTransport)),
	}}
}

// standingBy waits until every client has a link to the standby.
func (a audience) standingBy() (owner, standby *testcluster.Node) {
	a.t.Helper()
	testcluster.Eventually(a.t, "three standby links", func() bool {
		match := a.protected(a.id)
		owner, standby = a.Node(match.GetNode()), a.Node(match.GetStandby())
		return standby.Metric("rally_standby_links") == 3
	})
	return owner, standby
}

// failOver breaks the owner, and expects every client to resume on its standby link.
func (a audience) failOver(fault func(*testcluster.Node)) (former *testcluster.Node) {
	a.t.Helper()
	owner, standby := a.standingBy()
	used := standby.Metric("rally_standby_links_used_total")
	fault(owner)
	testcluster.Eventually(a.t, "three resumes on standby links", func() bool {
		return standby.Metric("rally_standby_links_used_total") == used+3
	})
	a.clients[0].echo("after " + owner.Name)
	a.clients[1].expect("after " + owner.Name)
	testcluster.Eventually(a.t, "the spectator", func() bool { return standby.Metric("rally_spectators") == 1 })
	return owner
}

func TestClientsResumeOnTheirStandbyLinks(t *testing.T) {
	a := newAudience(startFaulty(t, testcluster.Options{WebTransport: true}))
	frozen := a.failOver((*testcluster.Node).Pause)
	frozen.Resume()

	// The links follow the standby's duty to the third node.
	_, standby := a.standingBy()
	standby.Drain()
	a.failOver((*testcluster.Node).Pause)
}

func TestStandbyLinksWorkBehindOneAddress(t *testing.T) {
	a := newAudience(faulty{startBalanced(t).Cluster, t})
	// The balancer sends dials to the owner too. A link that went that way would freeze with it.
	a.failOver((*testcluster.Node).Pause)
}

func TestClientsReachAnHeirThatIsNotTheStandbyBeforeTheMatchDoes(t *testing.T) {
	a := newAudience(startFaulty(t, testcluster.Options{WebTransport: true, Args: []string{"--max-matches", "1"}}))
	owner, standby := a.standingBy()
	// Fill both other nodes, and then make room on the one that does not stand by.
	first, _ := a.create("probe", "cy")
	second, _ := a.create("probe", "di")
	if a.owner(first) == standby {
		first = second
	}
	heir := a.owner(first)
	a.end(first)
	a.result(first)
	testcluster.Eventually(t, "the owner to learn of the room", func() bool { return owner.SeesEmpty(heir) })

	owner.Drain()
	a.clients[0].echo("after the drain")
	if used := heir.Metric("rally_standby_links_used_total"); a.owner(a.id) != heir || used == 0 {
		t.Errorf("the match is on %s, and %v clients resumed on a standby link to %s", a.owner(a.id).Name, used, heir.Name)
	}
}
