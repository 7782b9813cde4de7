package cards

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/game/gametest"
	"github.com/rally/rally/game/typed"
)

type encoder[T any] interface{ Encode(T) ([]byte, error) }

func encode[T any](kind encoder[T], value T) []byte {
	payload, _ := kind.Encode(value)
	return payload
}

func dealt(t *testing.T, players ...string) *gametest.Match {
	m := gametest.NewMatch(t, Game, gametest.Options{Seed: 1})
	for _, player := range players {
		m.JoinWith(player, 0, fmt.Sprintf(`{"name":"Dr %s"}`, player))
	}
	for seat := range players {
		m.Request(game.Seat(seat), encode(Readies, Ready{}))
	}
	return m
}

func tableOf(m *gametest.Match) Table {
	table, _ := Tables.From(m.View(game.Spectator)[0])
	return table
}

func handsSeenBy(m *gametest.Match, seat game.Seat) []Hand {
	return slices.Collect(maps.Values(maps.Collect(Hands.In(maps.All(m.View(seat))))))
}

func TestARoundBeginsWhenAllAreReadyAndEachSeesOneHand(t *testing.T) {
	m := gametest.NewMatch(t, Game, gametest.Options{})
	ada, bo := m.Join("ada"), m.Join("bo")
	m.Request(ada, encode(Readies, Ready{}))
	if tableOf(m).Playing || !m.Open() || m.Labels()["phase"] != "waiting" {
		t.Fatal("the round began without bo")
	}
	m.Request(bo, encode(Readies, Ready{}))
	if hands := handsSeenBy(m, ada); len(hands) != 1 || len(hands[0].Cards) != 5 || len(handsSeenBy(m, game.Spectator)) > 0 || m.Open() || !m.Asleep() {
		t.Errorf("ada sees %v", hands)
	}
}

func TestAnIllegalMoveIsRefusedWithItsReason(t *testing.T) {
	m := dealt(t, "ada", "bo")
	table := tableOf(m)
	hand := handsSeenBy(m, table.Turn)[0].Cards
	unfit := hand[slices.IndexFunc(hand, func(card Card) bool { return !table.Allows(card) })]
	for reason, reply := range map[string]*gametest.Reply{
		"it is Dr bo's turn":                              m.Request(0, encode(Draws, Draw{})),
		"the round is under way":                          m.Request(1, encode(Readies, Ready{})),
		"you do not have that card":                       m.Request(1, encode(Plays, Play{Card: table.Top})),
		"that card matches neither the suit nor the rank": m.Request(1, encode(Plays, Play{Card: unfit})),
	} {
		if reply.Reason != reason {
			t.Errorf("got %+v, want %q", reply, reason)
		}
	}
}

func TestAPlayerWhoseTimeRunsOutDraws(t *testing.T) {
	m := dealt(t, "ada", "bo")
	m.Step(30*tickRate - 1)
	before := tableOf(m).Turn
	m.Step(1)
	if hand := handsSeenBy(m, before)[0]; len(hand.Cards) != 6 || tableOf(m).Turn == before {
		t.Errorf("seat %d has %v, at %+v", before, hand, tableOf(m))
	}
}

func TestRoundsAreWonReportedAndPlayedAgain(t *testing.T) {
	m := dealt(t, "ada", "bo", "cy")
	for len(m.Reports()) < 3 {
		table := tableOf(m)
		hand := handsSeenBy(m, table.Turn)[0].Cards
		switch playable := slices.IndexFunc(hand, table.Allows); {
		case !table.Playing:
			for seat := range game.Seat(3) {
				m.Request(seat, encode(Readies, Ready{}))
			}
		case playable < 0:
			m.Request(table.Turn, encode(Draws, Draw{}))
		default:
			m.Request(table.Turn, encode(Plays, Play{Card: hand[playable], Suit: Hearts}))
		}
		m.Park()
		r := typed.Of[room](m.State())
		cards := slices.Concat(r.deck, r.pile, r.seats[0].hand, r.seats[1].hand, r.seats[2].hand, []Card{r.under})
		slices.SortFunc(cards, func(a, b Card) int { return 13*(int(a.Suit)-int(b.Suit)) + a.Rank - b.Rank })
		if r.table.Playing && (len(cards) != 52 || len(slices.Compact(cards)) != 52) || m.Tick() > 5000 {
			t.Fatalf("at tick %d the cards are %v", m.Tick(), cards)
		}
	}
	if events := m.Events(game.Spectator); len(events) != 3 {
		t.Errorf("%d wins were announced", len(events))
	}
	m.CheckDeterminism()
}

func TestTheLastPlayerInARoundWinsIt(t *testing.T) {
	m := dealt(t, "ada", "bo")
	m.Drop(1)
	m.Wait(11 * time.Minute)
	m.End(game.EndedByAPI)
	if got := fmt.Sprintf("%s %s", m.Reports(), m.Result()); got != `[{"winner":"ada"}] {"wins":{"ada":1}}` {
		t.Errorf("got %s", got)
	}
}

func TestRandomPlayersBreakNothing(t *testing.T) {
	for seed := range uint64(3) {
		m := gametest.NewMatch(t, Game, gametest.Options{Seed: seed, Params: `{"turnSeconds": 0.2}`})
		m.Play(2000, gametest.Random{Command: func(r *rand.Rand) []byte {
			play := Play{Card{Suit(r.IntN(4)), 1 + r.IntN(13)}, Suit(r.IntN(4))}
			return [][]byte{encode(Readies, Ready{}), encode(Draws, Draw{}), encode(Plays, play), {1, 2, 3}}[r.IntN(4)]
		}})
		m.CheckDeterminism()
	}
}
