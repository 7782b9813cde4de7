//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/client/lobby"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestLobby(t *testing.T) {
	t.Parallel()
	r := startLobby(t, 3, "  guests: true\n")
	r.run("two guests meet through a queue", lobbyQueue)
	r.run("friends meet by a code", lobbyCodes)
	r.run("public rooms are listed, and private ones are not", lobbyLists)
	r.run("a player rejoins after a restart", lobbyRejoin)
	r.run("a party queues together", lobbyParty)
	r.run("a player who hangs up leaves the queue", lobbyHangUp)
	r.run("a player who can reach only the lobby's URL plays through it", lobbyRelay)
	r.run("a search outlives its node, and no longer than its player", lobbyDeadNode)
}

func lobbyQueue(r lobbyRig) {
	other := later(func() (*lobby.Match, error) { return r.guest("").FindMatch(r.ctx, "duel") })
	ann, bob := r.joined(r.guest(` <b>"安"</b> `).FindMatch(r.ctx, "duel")), r.joined(other())
	if ann.Info().MatchID != bob.Info().MatchID {
		r.Error("they are in two matches")
	}
	if seat := r.ownSeat(ann)[2:]; seat != `{"guest":true,"untrusted":{"name":"\u003cb\u003e\"安\"\u003c/b\u003e"}}` {
		r.Errorf("the game was given %s", seat)
	}
	for queue, code := range map[string]connect.Code{"staff": connect.CodeInvalidArgument, "none": connect.CodeInvalidArgument, "brief": connect.CodeDeadlineExceeded} {
		_, err := r.guest("").FindMatch(r.ctx, queue)
		r.wantRefusal(err, code, map[bool]string{true: "no match was found", false: "not open to players"}[queue == "brief"])
	}
	_, err := r.guest("").CreateRoom(r.ctx, "staff")
	r.wantRefusal(err, connect.CodeInvalidArgument, "not open to players")
}

func lobbyCodes(r lobbyRig) {
	host := r.joined(r.guest("host").CreateRoom(r.ctx, "pairs"))
	code, id := host.Code, host.Info().MatchID
	if !regexp.MustCompile(`^[^01OIL58S2U]{6}$`).MatchString(code) {
		r.Errorf("the code is %q", code)
	}
	kicked := r.guest("kicked")
	_, err := r.matches().RemoveSeat(r.ctx, connect.NewRequest(&rallyv1.RemoveSeatRequest{MatchId: id, PlayerId: r.joined(kicked.JoinRoom(r.ctx, code)).Info().PlayerID}))
	r.must(err)
	_, err = kicked.JoinRoom(r.ctx, code)
	r.wantRefusal(err, connect.CodePermissionDenied, "removed")
	_, err = lobby.New(r.url(0), lobby.Options{Attributes: map[string]string{"version": "2"}}).JoinRoom(r.ctx, code)
	r.wantRefusal(err, connect.CodeFailedPrecondition, "attributes")
	_, err = r.guest("").JoinPublicRoom(r.ctx, id)
	r.wantRefusal(err, connect.CodeNotFound, "no such room")

	wide := strings.Map(func(letter rune) rune { return letter - 'A' + 'Ａ' }, code)
	var arrivals []func() (*lobby.Match, error)
	var friend *lobby.Lobby
	for _, typed := range []string{strings.ToLower(code), " " + code[:3] + "\u00a0- " + code[3:] + "\n", wide} {
		own := r.guest("friend")
		friend, arrivals = own, append(arrivals, later(func() (*lobby.Match, error) { return own.JoinRoom(r.ctx, typed) }))
	}
	teams := []int{host.Info().Team}
	for _, arrival := range arrivals {
		teams = append(teams, r.joined(arrival()).Info().Team)
	}
	if slices.Sort(teams); !slices.Equal(teams, []int{0, 0, 1, 1}) {
		r.Errorf("the teams are %v", teams)
	}
	r.joined(friend.JoinRoom(r.ctx, code))
	_, err = r.guest("").JoinRoom(r.ctx, code)
	r.wantRefusal(err, connect.CodeResourceExhausted, "the room is full")
	r.end(id)
	_, err = r.guest("").JoinRoom(r.ctx, code)
	r.wantRefusal(err, connect.CodeNotFound, "no such room")
}

func lobbyLists(r lobbyRig) {
	say := func(match *lobby.Match, text string) string {
		_, err := match.Request(r.ctx, []byte(text))
		r.must(err)
		r.await(match.Info().MatchID, "the label", func(m *rallyv1.Match) bool { return m.Labels["map"] == text })
		return match.Info().MatchID
	}
	hidden := say(r.joined(r.guest("").CreateRoom(r.ctx, "open")), "dunes")
	found := say(r.joined(r.guest("").FindMatch(r.ctx, "open")), "dunes")
	public := say(r.joined(r.guest("").CreatePublicRoom(r.ctx, "duel")), "dunes")
	say(r.joined(r.guest("").CreatePublicRoom(r.ctx, "duel")), "ice")
	locked := say(r.joined(r.guest("").CreatePublicRoom(r.ctx, "duel")), "lock")
	if found == hidden {
		r.Error("a stranger was seated in a private room")
	}
	visitor := r.guest("")
	listed := func(queue, label string, want ...string) {
		r.Helper()
		testcluster.Eventually(r.T, fmt.Sprint("the rooms ", want), func() bool {
			rooms, err := visitor.ListRooms(r.ctx, queue, map[string]string{"map": label})
			r.must(err)
			return slices.EqualFunc(rooms, want, func(room *rallyv1.Room, id string) bool { return room.MatchId == id && room.Players == 1 })
		})
	}
	listed("", "dunes", public, found)
	listed("open", "dunes", found)
	listed("", "lock")
	_, err := visitor.JoinPublicRoom(r.ctx, locked)
	r.wantRefusal(err, connect.CodeFailedPrecondition, "no more players")
	r.joined(visitor.JoinPublicRoom(r.ctx, public))
	listed("duel", "dunes")
}

func lobbyRejoin(r lobbyRig) {
	first := r.guest("ann")
	room := r.joined(first.CreateRoom(r.ctx, "duel"))
	player, err := first.SignIn(r.ctx)
	r.must(err)
	room.Close()
	again := lobby.New(r.url(1), lobby.Options{Session: player.Session})
	seats, err := again.Seats(r.ctx)
	if err != nil || len(seats) != 1 || seats[0].Code != room.Code || seats[0].Queue != "duel" {
		r.Fatalf("the seats are %v, %v", seats, err)
	}
	if back := r.joined(again.Resume(r.ctx, seats[0])).Info(); back.PlayerID != player.ID || back.MatchID != room.Info().MatchID {
		r.Errorf("it came back as %+v", back)
	}
	if seats, err := lobby.New(r.url(1), lobby.Options{Session: player.Session + "x"}).Seats(r.ctx); err != nil || len(seats) != 0 {
		r.Errorf("a damaged session has the seats %v, %v", seats, err)
	}
}

func lobbyParty(r lobbyRig) {
	news := make(chan string, 16)
	founder := later(func() (*lobby.Match, error) {
		return r.guest("").FindMatchWith(r.ctx, "pairs", lobby.Party{Size: 2, Changed: func(code string, missing int) { news <- fmt.Sprint(missing, code) }})
	})
	code := strings.TrimPrefix(<-news, "1")
	join := func(ctx context.Context) func() (*lobby.Match, error) {
		return later(func() (*lobby.Match, error) {
			return r.guest("").FindMatchWith(ctx, "", lobby.Party{Code: strings.ToLower(code)})
		})
	}
	fickle, leave := context.WithCancel(r.ctx)
	join(fickle)
	r.awaitTickets("pairs", 1)
	_, err := join(r.ctx)()
	r.wantRefusal(err, connect.CodeResourceExhausted, "complete")
	leave()
	if heard := <-news + " " + <-news; heard != "0"+code+" 1"+code {
		r.Errorf("the founder heard %s", heard)
	}
	var strangers []func() (*lobby.Match, error)
	for range 2 {
		strangers = append(strangers, later(func() (*lobby.Match, error) { return r.guest("").FindMatch(r.ctx, "pairs") }))
	}
	r.awaitTickets("pairs", 2)
	a, b := r.joined(join(r.ctx)()).Info(), r.joined(founder()).Info()
	for _, stranger := range strangers {
		if c := r.joined(stranger()).Info(); a.Team != b.Team || a.MatchID != b.MatchID || c.MatchID != a.MatchID || c.Team == a.Team {
			r.Errorf("the party is %+v and %+v, against %+v", a, b, c)
		}
	}
	_, err = join(r.ctx)()
	r.wantRefusal(err, connect.CodeNotFound, "no such party")
	_, err = r.guest("").FindMatchWith(r.ctx, "pairs", lobby.Party{Size: 3})
	r.wantRefusal(err, connect.CodeInvalidArgument, "partySize")
}

func lobbyHangUp(r lobbyRig) {
	ann := r.guest("")
	first := later(func() (*lobby.Match, error) { return ann.FindMatch(r.ctx, "duel") })
	r.awaitTickets("duel", 1)
	ctx, hangUp := context.WithCancel(r.ctx)
	later(func() (*lobby.Match, error) { return ann.FindMatch(ctx, "pairs") })
	_, err := first()
	r.wantRefusal(err, connect.CodeAborted, "")
	r.awaitTickets("pairs", 1)
	hangUp()
	r.awaitTickets("pairs", 0)
	r.awaitTickets("duel", 0)
}

func lobbyDeadNode(r lobbyRig) {
	stays := later(func() (*lobby.Match, error) { return lobby.New(r.url(2), lobby.Options{}).FindMatch(r.ctx, "duel") })
	ctx, hangUp := context.WithCancel(r.ctx)
	later(func() (*lobby.Match, error) { return lobby.New(r.url(2), lobby.Options{}).FindMatch(ctx, "pairs") })
	r.awaitTickets("duel", 1)
	r.awaitTickets("pairs", 1)
	r.Nodes[2].Pause()
	hangUp()
	r.Nodes[2].Kill()
	r.awaitTickets("pairs", 0)
	r.awaitTickets("duel", 1)
	if a, b := r.joined(r.guest("").FindMatch(r.ctx, "duel")), r.joined(stays()); a.Info().MatchID != b.Info().MatchID {
		r.Error("they are in two matches")
	}
}

func lobbyRelay(r lobbyRig) {
	host := r.joined(r.guest("Ann").CreateRoom(r.ctx, "duel"))
	door := r.Nodes[slices.IndexFunc(r.Nodes, func(n *testcluster.Node) bool { return n.Name != host.Info().Node })].WS
	tunnel := client.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		if network != "tcp" || address != door {
			return nil, fmt.Errorf("no route to %s", address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	})
	friend := r.joined(lobby.New("http://"+door, lobby.Options{Join: []client.Option{tunnel}}).JoinRoom(r.ctx, host.Code))
	if got, want := friend.Info(), host.Info(); got.MatchID != want.MatchID || got.Node != want.Node {
		r.Errorf("the friend is in %+v, and the host in %+v", got, want)
	}
}
