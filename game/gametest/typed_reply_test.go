package gametest_test

import (
	"strings"
	"testing"

	"github.com/rally/rally/game"
	"github.com/rally/rally/game/gametest"
	"github.com/rally/rally/game/typed"
)

type (
	Roll struct{}
	Die  struct {
		Pips int `rally:"range=1:6"`
	}
	loadedDie struct{ Problem string }
)

var (
	dice  = typed.NewSchema()
	rolls = typed.NewRequest[Roll, Die](dice)
)

func (d *loadedDie) View(game.View) {}

func (d *loadedDie) Step(tick game.Tick) {
	for _, command := range tick.Commands() {
		d.Problem = rolls.Reply(tick, command.ID, Die{7}).Error()
	}
}

func TestAReplyOutOfRangeDoesNotLeaveItsClientWaiting(t *testing.T) {
	match := gametest.NewMatch(t, game.Definition{
		Name: "dice", MaxSeats: 1, Schema: dice, New: typed.State(dice, func(game.Setup) (*loadedDie, error) { return new(loadedDie), nil }),
	}, gametest.Options{})
	roll, _ := rolls.Encode(Roll{})
	reply := match.Request(match.Join("ann"), roll)
	match.Step(2)
	if problem := typed.Of[loadedDie](match.State()).Problem; !reply.Refused || !strings.Contains(problem, "Die.pips") {
		t.Errorf("the client got %+v, and the game %q", reply, problem)
	}
}
