package arena_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rally/rally/examples/arena"
	"github.com/rally/rally/examples/arena/internal/model"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/gametest"
)

const ada, bob game.Seat = 0, 1

func tile(x, y int32) model.Point { return model.Point{X: x, Y: y} }

// duel is a round under way, with bob ten tiles to the right of ada.
func duel(t *testing.T, params string, walls ...model.Point) *gametest.Match {
	m := gametest.NewMatch(t, arena.Game, gametest.Options{Params: `{"pauseSeconds":0` + params + `}`})
	m.Join("ada")
	m.Join("bob")
	m.Step(2)
	arena.Stage(m.State(), walls, tile(2, 2), tile(12, 2))
	m.Step(20)
	return m
}

func events(t *testing.T, m *gametest.Match, seat game.Seat, ofType string) (found []model.Event) {
	for _, payload := range m.Events(seat) {
		var event model.Event
		if err := json.Unmarshal(payload, &event); err != nil {
			t.Fatal(err)
		}
		if event.Type == ofType {
			found = append(found, event)
		}
	}
	return found
}

func fighter(m *gametest.Match, seat game.Seat) model.Fighter {
	f, _ := model.DecodeFighter(m.View(seat)[model.FighterID+uint32(seat)])
	return f
}

func TestDeterminism(t *testing.T) {
	m := gametest.NewMatch(t, arena.Game, gametest.Options{Seed: 3, Params: `{"pauseSeconds":0,"roundSeconds":14}`})
	m.Play(900, gametest.Random{
		Input: func(r *rand.Rand) []byte {
			axis := func() byte { return byte(r.Uint32()) }
			return []byte{axis(), axis(), axis(), axis(), byte(r.IntN(8)) | model.Fire}
		},
		Command: func(r *rand.Rand) []byte {
			return fmt.Appendf(nil, `{"type":%q,"text":"%d"}`, []string{"chat", "name", "junk"}[r.IntN(3)], r.Int())
		},
	})
	match, _ := model.DecodeMatch(m.View(game.Spectator)[model.MatchID])
	if kills := events(t, m, game.Spectator, "kill"); len(kills) == 0 || match.Round < 2 {
		t.Errorf("the check would cover only %d kills and %d rounds", len(kills), match.Round)
	}
	m.CheckDeterminism()
}

func TestBulletsKillAndTheKillerWins(t *testing.T) {
	m := duel(t, `,"killsToWin":2,"roundsToWin":1`)
	m.SetInput(ada, model.Input{AimX: 127, Buttons: model.Fire}.Encode())
	m.Step(100)
	if f := fighter(m, bob); f.Health != 0 || m.Ended() {
		t.Fatalf("bob has %d health; ended: %v", f.Health, m.Ended())
	}
	m.Step(90)
	if f := fighter(m, bob); f.Health != 100 || f.Shield == 0 {
		t.Fatalf("bob came back as %+v", f)
	}
	arena.Stage(m.State(), nil, tile(2, 2), tile(12, 2))
	m.Step(100)
	const want = `{"winner":"ada","players":{"ada":{"rounds":1,"kills":2,"deaths":0},"bob":{"rounds":0,"kills":0,"deaths":2}}}`
	if string(m.Result()) != want {
		t.Errorf("the result is %s", m.Result())
	}
}

func TestAWallStopsShotsAndHidesADistantFighter(t *testing.T) {
	m := duel(t, "", tile(7, 2))
	m.SetInput(ada, model.Input{AimX: 127, Buttons: model.Fire | model.Rail}.Encode())
	m.Step(100)
	if health := fighter(m, bob).Health; health != 100 {
		t.Errorf("bob has %d health", health)
	}
	sees := func(seat game.Seat, id uint32) bool { return m.View(seat)[id+uint32(bob)] != nil }
	if sees(ada, model.FighterID) || sees(ada, model.GearID) || !sees(game.Spectator, model.FighterID) {
		t.Error("bob must be hidden from ada, and not from a spectator")
	}
	arena.Stage(m.State(), nil)
	m.Step(1)
	if !sees(ada, model.FighterID) {
		t.Error("bob is hidden with the wall gone")
	}
}

func TestTheRailIsJudgedAgainstWhatTheShooterSaw(t *testing.T) {
	for _, test := range []struct {
		name, params string
		// bob has run for this many ticks, from where ada aims.
		run, lag int
		hit      bool
	}{
		{"lagging", "", 12, 12, true},
		{"with compensation off", `,"lagCompensation":false`, 12, 12, false},
		{"aiming at the past with no lag", "", 12, 0, false},
		{"reporting more lag than the limit", "", 30, 30, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := duel(t, test.params)
			m.SetInput(bob, model.Input{MoveY: 127}.Encode())
			m.Step(test.run - 1)
			m.SetLag(ada, test.lag)
			m.SetInput(ada, model.Input{AimX: 127, Buttons: model.Rail}.Encode())
			m.Step(1)
			if hit := fighter(m, bob).Health < 100; hit != test.hit || len(events(t, m, bob, "rail")) != 1 {
				t.Errorf("hit: %v", hit)
			}
		})
	}
}

func TestAMatchWarmsUpAloneTakesLateJoinersAndGoesToTheLastOneLeft(t *testing.T) {
	m := gametest.NewMatch(t, arena.Game, gametest.Options{Params: `{"pauseSeconds":0}`})
	phase := func() model.Phase {
		m.Step(5)
		match, _ := model.DecodeMatch(m.View(game.Spectator)[model.MatchID])
		return match.Phase
	}
	m.Join("ada")
	if phase() != model.WarmUp {
		t.Fatal("play began with one player")
	}
	m.Join("bob")
	if phase() != model.Playing {
		t.Fatal("play did not begin with two")
	}
	if late := m.Join("cy"); phase() != model.Playing || fighter(m, late).Health != 100 {
		t.Fatal("the late joiner is not playing")
	}
	m.Leave(ada)
	m.Leave(bob)
	m.Step(5)
	if !strings.HasPrefix(string(m.Result()), `{"winner":"cy"`) {
		t.Errorf("the result is %s", m.Result())
	}
}

func TestChatStaysTextAndBadCommandsAreAnswered(t *testing.T) {
	m := duel(t, "")
	m.Send(ada, []byte(`{"type":"name","text":"Ада, whose name goes on and on"}`))
	m.Send(ada, []byte(`{"type":"chat","text":"<b>\"hi\"</b> 你好"}`))
	for _, bad := range []string{"junk", `{"type":"chat","text":" "}`, `{"type":"chat","text":"` + strings.Repeat("a", 201) + `"}`} {
		m.Send(ada, []byte(bad))
	}
	m.Step(1)
	if chat := events(t, m, bob, "chat"); len(chat) != 1 || chat[0].Text != `<b>"hi"</b> 你好` || chat[0].Name != "Ада, whose name goes" {
		t.Errorf("bob heard %+v", chat)
	}
	if refusals := events(t, m, ada, "error"); len(refusals) != 3 {
		t.Errorf("ada was told %+v", refusals)
	}
}

func TestASeatsNameIsShownAndChangesNoSaveOrEvent(t *testing.T) {
	play := func(data ...string) (m *gametest.Match, record string) {
		m = gametest.NewMatch(t, arena.Game, gametest.Options{Seed: 1})
		for i, id := range []string{"ada", "bob", "cy"} {
			m.JoinWith(id, i, data[i])
		}
		m.Step(1)
		m.Send(ada, []byte(`{"type":"chat","text":"hi"}`))
		m.Step(1)
		save, _ := m.State().Save()
		return m, fmt.Sprintf("%s %s", save, m.Events(bob))
	}
	_, plain := play("", "", "")
	m, named := play(`{"name":"Ada"}`, `{"untrusted":{"name":"`+strings.Repeat("名", 50)+`"}}`, `{"untrusted":{"name":" "}}`)
	if named != plain {
		t.Errorf("with names: %s\nwithout: %s", named, plain)
	}
	shown := func(seat game.Seat) string { return string(m.View(ada)[model.ScoreID+uint32(seat)][4:]) }
	if shown(ada) != "Ada" || shown(bob) != strings.Repeat("名", model.MaxName) || shown(2) != "cy" {
		t.Errorf("the names are %q, %q and %q", shown(ada), shown(bob), shown(2))
	}
	m.Send(ada, []byte(`{"type":"name","text":"Lovelace"}`))
	m.Step(1)
	if shown(ada) != "Lovelace" {
		t.Errorf("after a command, the name is %q", shown(ada))
	}
	m.CheckDeterminism()
}

func TestABadParamIsNamed(t *testing.T) {
	for params, want := range map[string]string{
		`{"killsToWin":0}`: "killsToWin", `{"killstowim":3}`: "killstowim", `{"fog":1}`: "fog", `{"minPlayers":3}`: "minPlayers",
	} {
		if _, err := arena.Game.New(game.Setup{MaxSeats: 2, Params: []byte(params)}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", params, err)
		}
	}
}
