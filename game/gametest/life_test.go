package gametest_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/gametest"
	"github.com/rally/rally/game/typed"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// diary notes all that it is told, and does as its commands say.
type diary struct {
	Seen  []string
	Later game.CommandID
}

var diaryGame = game.Definition{
	Name: "diary", MaxSeats: 2, SeatHold: time.Second, SeatClaim: time.Second,
	New: typed.State(typed.NewSchema(), func(game.Setup) (*diary, error) { return new(diary), nil }),
}

func (d *diary) Step(tick game.Tick) {
	if tick.Rewound() {
		d.Seen = append(d.Seen, "rewound")
	}
	for _, c := range tick.Changes() {
		d.Seen = append(d.Seen, fmt.Sprint(c.PlayerID, c.Data, []string{"", "+", " away", " back", " left"}[c.Kind], []string{"", ": quit", ": timed out", ": removed"}[c.Cause]))
	}
	for _, command := range tick.Commands() {
		d.Seen = append(d.Seen, string(command.Payload))
		switch string(command.Payload) {
		case "kick":
			tick.Remove(command.Seat)
		case "end":
			tick.End(nil)
		case "panic":
			panic("as asked")
		case "later":
			d.Later = command.ID
		case "round":
			tick.SetOpen(false)
			_, _, _ = tick.SetLabel("phase", "over"), tick.Report([]byte(`{"won":1}`)), tick.Refuse(d.Later, "too late")
			_ = tick.Reply(command.ID, []byte("done"))
		}
	}
	tick.SleepUntil(game.Forever)
}

func (*diary) View(game.View) {}

func (d *diary) Close(_ game.Tick, reason game.EndReason) {
	d.Seen = append(d.Seen, "closed: "+string(reason))
}

func (d *diary) Result() json.RawMessage {
	result, _ := json.Marshal(map[string]string{"seen": fmt.Sprint(d.Seen)})
	return result
}

func wantSeen(t *testing.T, m *gametest.Match, lines ...string) {
	t.Helper()
	if seen := typed.Of[diary](m.State()).Seen; !slices.Equal(seen, lines) {
		t.Errorf("the game saw %q, want %q", seen, lines)
	}
}

func TestTheKitAgreesWithANodeOnEveryEnding(t *testing.T) {
	node := gametest.StartNode(t, diaryGame)
	for name, test := range map[string]struct {
		inKit  func(*gametest.Match)
		onNode func(id string, c *client.Client)
	}{
		"a quit":    {func(m *gametest.Match) { m.Leave(0) }, func(_ string, c *client.Client) { _ = c.Leave(t.Context()) }},
		"a timeout": {func(m *gametest.Match) { m.Drop(0) }, func(_ string, c *client.Client) { c.Close() }},
		"a kick":    {func(m *gametest.Match) { m.Send(0, []byte("kick")) }, func(_ string, c *client.Client) { _, _ = c.Send([]byte("kick")) }},
		"the game":  {func(m *gametest.Match) { m.Send(0, []byte("end")) }, func(_ string, c *client.Client) { _, _ = c.Send([]byte("end")) }},
		"the API": {func(m *gametest.Match) { m.End(game.EndedByAPI) }, func(id string, _ *client.Client) {
			_, _ = node.Matches.EndMatch(t.Context(), connect.NewRequest(&rallyv1.EndMatchRequest{MatchId: id}))
		}},
		"panics": {func(m *gametest.Match) {
			for range 3 {
				m.Request(0, []byte("panic"))
			}
		}, func(_ string, c *client.Client) {
			for range 3 {
				_, _ = c.Request(t.Context(), []byte("panic"))
			}
		}},
		"nobody": {},
	} {
		m := gametest.NewMatch(t, diaryGame, gametest.Options{SurvivePanics: true})
		id, tokens := node.CreateMatch("diary", "", "ada")
		if test.inKit != nil {
			m.Join("ada")
			m.Step(1)
			test.inKit(m)
			test.onNode(id, node.Join(tokens[0]))
		}
		m.Wait(time.Minute)
		m.CheckDeterminism()
		var inKit struct{ Seen string }
		_ = json.Unmarshal(m.Result(), &inKit)
		result := node.Result(id)
		if onNode := result.GetData().GetFields()["seen"].GetStringValue(); onNode != inKit.Seen || result.GetReason().String() != "END_REASON_"+strings.ToUpper(string(m.Reason())) {
			t.Errorf("%s: the kit ended as %s with %s, and the node as %v with %s", name, m.Reason(), inKit.Seen, result.GetReason(), onNode)
		}
	}
}

func TestAYearOfSleepCostsNothing(t *testing.T) {
	m := gametest.NewMatch(t, diaryGame, gametest.Options{SeatHold: 365 * 24 * time.Hour})
	m.Drop(m.JoinWith("ada", 0, `{"hat":1}`))
	m.Wait(364 * 24 * time.Hour)
	if !m.Asleep() || m.Tick() != 364*24*3600*60 {
		t.Errorf("at tick %d, asleep is %v", m.Tick(), m.Asleep())
	}
	m.Park()
	m.Wait(48 * time.Hour)
	wantSeen(t, m, `ada{"hat":1}+`, `ada{"hat":1} away`, `ada{"hat":1} left: timed out`, "closed: abandoned")
	m.CheckDeterminism()
}

func TestRepliesLabelsAndReports(t *testing.T) {
	m := gametest.NewMatch(t, diaryGame, gametest.Options{})
	ada := m.Join("ada")
	later := m.Request(ada, []byte("later"))
	early := *later
	round := m.Request(ada, []byte("round"))
	if early.Answered || !later.Refused || later.Reason != "too late" || string(round.Payload) != "done" {
		t.Errorf("the replies are %+v, %+v and %+v", early, later, round)
	}
	if got := fmt.Sprintf("%v %v %s", m.Open(), m.Labels(), m.Reports()); got != `false map[phase:over] [{"won":1}]` {
		t.Errorf("got %s", got)
	}
}

type laterDiary struct {
	Seen    []string
	Version int
}

func (d *laterDiary) Step(tick game.Tick) {
	d.Seen = append(d.Seen, fmt.Sprint(len(tick.Players()), " in version ", d.Version))
}
func (*laterDiary) View(game.View) {}

func TestAMatchGoesBackAndThenOnInALaterVersion(t *testing.T) {
	m := gametest.NewMatch(t, diaryGame, gametest.Options{})
	ada := m.Join("ada")
	m.Request(ada, []byte("kept"))
	m.Store()
	m.Request(ada, []byte("lost"))
	m.Rewind()
	m.Step(1)
	wantSeen(t, m, "ada+", "kept", "rewound")
	m.CheckDeterminism()

	later := diaryGame
	later.Version, later.OldestSave = 2, 1
	later.New = typed.State(typed.NewSchema(), func(game.Setup) (*laterDiary, error) { return &laterDiary{Version: 2}, nil })
	m.Join("bo")
	m.Upgrade(later)
	m.Step(1)
	if seen := typed.Of[laterDiary](m.State()).Seen; len(seen) != 4 || seen[3] != "2 in version 2" {
		t.Errorf("the later version saw %q", seen)
	}
	m.CheckDeterminism()
}
