package gametest_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game/gametest"
)

// t stands for the parameter of a test function.
var t *testing.T

func ExampleMatch() {
	match := gametest.NewMatch(t, probe.Game, gametest.Options{})
	ada, bob := match.Join("ada"), match.Join("bob")
	match.Send(ada, []byte("hello"))
	match.Step(1)
	fmt.Printf("%s\n", match.Events(bob))
}

func ExampleMatch_CheckDeterminism() {
	match := gametest.NewMatch(t, probe.Game, gametest.Options{Seed: 1, MaxSeats: 4})
	match.Play(1000, gametest.Random{
		Input: func(r *rand.Rand) []byte { return fmt.Appendf(nil, "%08x", r.Uint32()) },
	})
	match.CheckDeterminism()
}

func ExampleStartNode() {
	node := gametest.StartNode(t, probe.Game)
	_, tokens := node.CreateMatch("probe", "", "ada")
	ada := node.Join(tokens[0], client.WithTransport(client.UDP))
	fmt.Println(ada.Info().PlayerID)
}
