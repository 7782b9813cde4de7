//go:build unix

package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// shortLeases lets a test outwait a lease, and keeps a starved machine from refusing matches.
const shortLeases = "tuning:\n  cluster:\n    lease: 2s\n    maxLateness: 1m\n"

// faulty is a cluster that a test breaks.
type faulty struct {
	*testcluster.Cluster
	t *testing.T
}

func startFaulty(t *testing.T, options testcluster.Options) faulty {
	t.Helper()
	options.Config = shortLeases + options.Config
	return faulty{testcluster.Start(t, options), t}
}

func (f faulty) matches() rallyv1connect.MatchServiceClient {
	return rallyv1connect.NewMatchServiceClient(f.HTTP, f.API())
}

func (f faulty) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// create returns a match's id and its players' tokens. It has two seats to spare.
func (f faulty) create(game string, players ...string) (id string, tokens []string) {
	f.t.Helper()
	request := &rallyv1.CreateMatchRequest{Game: game, MaxSeats: int32(len(players) + 2)}
	for _, player := range players {
		request.Seats = append(request.Seats, &rallyv1.SeatRequest{PlayerId: player})
	}
	created, err := f.matches().CreateMatch(f.t.Context(), connect.NewRequest(request))
	f.must(err)
	for _, seat := range created.Msg.GetSeats() {
		tokens = append(tokens, seat.GetToken())
	}
	return created.Msg.GetMatch().GetId(), tokens
}

func (f faulty) await(id, what string, holds func(*rallyv1.Match) bool) (match *rallyv1.Match) {
	f.t.Helper()
	testcluster.Eventually(f.t, what, func() bool {
		got, err := f.matches().GetMatch(f.t.Context(), connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: id}))
		if err != nil {
			return false
		}
		match = got.Msg.GetMatch()
		return holds(match)
	})
	return match
}

func (f faulty) reachable(name string) bool {
	return name != "" && slices.Contains(f.APIs(), f.Node(name).API)
}

// protected waits until a match's owner and standby are both up.
func (f faulty) protected(id string) *rallyv1.Match {
	f.t.Helper()
	return f.await(id, "a live owner and standby", func(m *rallyv1.Match) bool {
		if m.GetResult() != nil {
			f.t.Fatalf("the match ended: %v", m.GetResult())
		}
		return m.GetState() != rallyv1.MatchState_MATCH_STATE_UNREACHABLE && f.reachable(m.GetNode()) && f.reachable(m.GetStandby())
	})
}

func (f faulty) owner(id string) *testcluster.Node {
	f.t.Helper()
	return f.Node(f.protected(id).GetNode())
}

func (f faulty) result(id string) *rallyv1.Result {
	f.t.Helper()
	return f.await(id, "a result", func(m *rallyv1.Match) bool { return m.GetResult() != nil }).GetResult()
}

// agree waits until every running node lists exactly the running nodes.
func (f faulty) agree() {
	f.t.Helper()
	running := slices.DeleteFunc(slices.Clone(f.Nodes), func(n *testcluster.Node) bool { return !n.Running() })
	var names []string
	for _, node := range running {
		names = append(names, node.Name)
	}
	slices.Sort(names)
	for _, node := range running {
		testcluster.Eventually(f.t, fmt.Sprint(node.Name, " to list ", names), func() bool { return slices.Equal(node.Members(), names) })
	}
}

// restart returns once no node takes the new process for the old, which had the same name.
func (f faulty) restart(n *testcluster.Node) {
	began := time.Now().Truncate(time.Millisecond)
	n.Restart()
	for _, api := range f.APIs() {
		testcluster.Eventually(f.t, "the new process to be listed", func() bool {
			listed, err := apiclient.Over(f.HTTP, api).Cluster.ListNodes(f.t.Context(), connect.NewRequest(new(rallyv1.ListNodesRequest)))
			return err == nil && slices.ContainsFunc(listed.Msg.GetNodes(), func(node *rallyv1.Node) bool {
				return node.GetName() == n.Name && !node.GetStartTime().AsTime().Before(began)
			})
		})
	}
}

// underLoad runs faults while bots play, and fails the test if any promise to them was broken.
func (f faulty) underLoad(options load.Options, faults func(matches []string)) load.Report {
	f.t.Helper()
	ctx, stop := context.WithCancel(f.t.Context())
	joined, done := make(chan []string, 1), make(chan struct{})
	options.APIs, options.HTTP, options.OnJoined = f.APIs(), f.HTTP, func(matches []string) { joined <- matches }
	options.MatchSize, options.CommandsHz, options.Duration = 2, 20, 24*time.Hour
	var report load.Report
	var err error
	go func() {
		defer close(done)
		report, err = load.Run(ctx, options)
	}()
	func() {
		defer func() { stop(); <-done }()
		select {
		case matches := <-joined:
			faults(matches)
		case <-done:
		}
	}()
	f.must(err)
	f.must(report.Err())
	if report.CommandsSent == 0 || report.Resyncs > 0 {
		f.t.Errorf("%d commands were sent, with %d resyncs", report.CommandsSent, report.Resyncs)
	}
	return report
}

// playing waits until every seat of each match is connected and the match has ticked on.
func (f faulty) playing(matches ...string) {
	f.t.Helper()
	for _, id := range matches {
		from := f.await(id, "every player to be connected", func(m *rallyv1.Match) bool {
			return f.reachable(m.GetNode()) && !slices.ContainsFunc(m.GetSeats(), func(s *rallyv1.Seat) bool { return s.GetLink().GetTransport() == "" })
		}).GetTick()
		f.await(id, "the match to tick", func(m *rallyv1.Match) bool { return m.GetTick() > from+5 })
	}
}

// seated is a player whose game echoes commands.
type seated struct {
	*client.Client
	t   *testing.T
	ctx context.Context
}

func (f faulty) join(token string, options ...client.Option) seated {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), 2*time.Minute)
	f.t.Cleanup(cancel)
	joined, err := client.Join(ctx, token, options...)
	f.must(err)
	f.t.Cleanup(joined.Close)
	return seated{joined, f.t, ctx}
}

// expect fails unless these are the player's next events.
func (s seated) expect(events ...string) {
	s.t.Helper()
	for len(events) > 0 {
		update, err := s.Next(s.ctx)
		if err != nil {
			s.t.Fatalf("waiting for %q: %v", events[0], err)
		}
		switch update := update.(type) {
		case client.Resync:
			s.t.Fatalf("resync while waiting for %q", events[0])
		case client.Event:
			if string(update.Payload) != events[0] {
				s.t.Fatalf("got the event %q, want %q", update.Payload, events[0])
			}
			events = events[1:]
		}
	}
}

func (s seated) send(command string) {
	s.t.Helper()
	if _, err := s.Send([]byte(command)); err != nil {
		s.t.Fatal(err)
	}
}

func (s seated) echo(command string) {
	s.t.Helper()
	s.send(command)
	s.expect(command)
}

func (f faulty) end(id string) {
	f.t.Helper()
	last := f.APIs()[len(f.APIs())-1]
	_, err := rallyv1connect.NewMatchServiceClient(f.HTTP, last).EndMatch(f.t.Context(), connect.NewRequest(&rallyv1.EndMatchRequest{MatchId: id}))
	f.must(err)
}
