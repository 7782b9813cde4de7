//go:build unix

package e2e

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

var fullOutboxes = flag.Bool("outboxes", false, "fail over a checkpoint of 256 MiB, which takes some GiB of memory")

var (
	megabyteSaves = testcluster.Games("1 MB saves", testcluster.Ballast{Size: 1 << 20}.On(probe.Game))
	largestSaves  = testcluster.Games("4 MB saves", testcluster.Ballast{Size: game.MaxSave - 1024}.On(probe.Game))
	mailmen       = testcluster.Games("mailmen", game.Definition{Name: "mailman", MaxSeats: game.MaxSeats, New: func(game.Setup) (game.State, error) { return new(mailman), nil }})
)

func startLinked(t *testing.T, games string, nodes int, bytesPerSecond float64) (faulty, *testcluster.Links) {
	c, links := testcluster.StartLinked(t, testcluster.Options{Nodes: nodes, Games: games, Config: shortLeases}, bytesPerSecond)
	return faulty{c, t}, links
}

func (f faulty) wantNoDivergence() {
	f.t.Helper()
	for _, node := range f.Nodes {
		if node.Running() && node.Metric("rally_divergences_total") > 0 {
			f.t.Errorf("%s ran a log again, and got another state or other events", node.Name)
		}
	}
}

func TestLargeSaveCostsWhatChangedAndFailsOver(t *testing.T) {
	t.Parallel()
	f, links := startLinked(t, megabyteSaves, 3, testcluster.Gigabit)
	f.underLoad(load.Options{Players: 2}, func(matches []string) {
		id := matches[0]
		from, carried := f.protected(id).GetTick(), links.Carried()
		// No checkpoint is put off for longer.
		to := f.await(id, "five seconds of play", func(m *rallyv1.Match) bool { return m.GetTick() > from+310 }).GetTick()
		if rate := (links.Carried() - carried) * 60 / int64(to-from); rate > 50e3 {
			t.Errorf("the match costs %d bytes between nodes for a second of ticks", rate)
		}
		f.owner(id).Kill()
		f.protected(id)
		f.playing(id)
		f.wantNoDivergence()
	})
}

// A copy takes 0.8 s, which is longer than a stream may go without progress, and all would take
// longer than a match may stay frozen.
func TestDrainOverLinksThatAreSlowForItsSaves(t *testing.T) {
	t.Parallel()
	f, _ := startLinked(t, largestSaves, 3, 5<<20)
	f.underLoad(load.Options{Players: 12}, func(matches []string) {
		for _, id := range matches {
			f.protected(id)
		}
		f.owner(matches[0]).Drain()
		for _, id := range matches {
			f.protected(id)
		}
		f.playing(matches...)
		f.wantNoDivergence()
	})
}

func TestReleaseAndCurrentBuildExchangeLargeCheckpoints(t *testing.T) {
	t.Parallel()
	released, _ := bothBuilds(t)
	f := startFaulty(t, testcluster.Options{Nodes: 1})
	// The params are part of each checkpoint, and the release has no game with a large save.
	params, err := structpb.NewStruct(map[string]any{"padding": strings.Repeat("x", 60<<10)})
	f.must(err)
	created, err := f.matches().CreateMatch(t.Context(), connect.NewRequest(&rallyv1.CreateMatchRequest{
		Game: "probe", Params: params, Seats: []*rallyv1.SeatRequest{{PlayerId: "ada"}},
	}))
	f.must(err)
	id, ada := created.Msg.GetMatch().GetId(), f.join(created.Msg.GetSeats()[0].GetToken())
	f.Add(testcluster.NodeOptions{Binary: released.Binary})
	drain, kill := (*testcluster.Node).Drain, (*testcluster.Node).Kill
	for _, stop := range []func(*testcluster.Node){drain, drain, kill, kill} {
		node := f.owner(id)
		stop(node)
		ada.echo("after " + node.Name)
		node.Restart()
		f.agree()
	}
}

// mailman answers the command "fill" by sending every other seat as much as its outbox holds, with no
// two letters alike. It echoes the rest.
type mailman struct {
	filling bool
	sent    uint32
}

const allLetters = (game.MaxSeats - 1) * sim.MaxOutboxBytes / game.MaxMessage

func (m *mailman) Step(tick game.Tick) {
	for _, command := range tick.Commands() {
		if string(command.Payload) == "fill" {
			m.filling = true
		} else {
			_ = tick.Emit(game.Seats(0), command.Payload)
		}
	}
	for i := 0; i < 8 && m.filling && m.sent < allLetters; i++ {
		letter := make([]byte, game.MaxMessage)
		_, _ = rand.NewChaCha8([32]byte{byte(m.sent), byte(m.sent >> 8)}).Read(letter)
		_ = tick.Emit(game.Seats(game.Seat(1+m.sent%(game.MaxSeats-1))), letter)
		if m.sent++; m.sent == allLetters {
			_ = tick.Emit(game.Seats(0), []byte("full"))
		}
	}
}

func (m *mailman) View(game.View) {}

func (m *mailman) Save() ([]byte, error) { return binary.BigEndian.AppendUint32(nil, m.sent), nil }

func (m *mailman) Load(save []byte, _ int) error {
	m.sent = binary.BigEndian.Uint32(save)
	m.filling = m.sent > 0
	return nil
}

func TestCheckpointWithEveryOutboxFullReachesANewStandby(t *testing.T) {
	if !*fullOutboxes {
		t.Skip("needs -outboxes; package replica has this case in virtual time")
	}
	f := startFaulty(t, testcluster.Options{Nodes: 1, Games: mailmen})
	request := &rallyv1.CreateMatchRequest{Game: "mailman"}
	for i := range game.MaxSeats {
		request.Seats = append(request.Seats, &rallyv1.SeatRequest{PlayerId: fmt.Sprint("player-", i)})
	}
	created, err := f.matches().CreateMatch(t.Context(), connect.NewRequest(request))
	f.must(err)
	id, seats := created.Msg.GetMatch().GetId(), created.Msg.GetSeats()
	ada := f.join(seats[0].GetToken())
	for _, seat := range seats[1:] {
		f.join(seat.GetToken()).Close()
	}
	ada.send("fill")
	ada.expect("full")
	testcluster.Eventually(t, "the checkpoint", func() bool {
		return f.Nodes[0].Metric("rally_checkpoints_size_bytes") > allLetters*game.MaxMessage
	})
	heir := f.Add(testcluster.NodeOptions{})
	f.owner(id).Kill()
	ada.echo("still here")
	testcluster.Eventually(t, "the heir to have every outbox", func() bool {
		return heir.Metric("rally_checkpoints_size_bytes") > allLetters*game.MaxMessage
	})
}
