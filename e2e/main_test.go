//go:build unix

package e2e

import (
	"os"
	"testing"

	"github.com/rally/rally/examples/arena"
	"github.com/rally/rally/examples/cards"
	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/examples/skirmish"
	"github.com/rally/rally/examples/swarm"
	"github.com/rally/rally/internal/testcluster"
)

func TestMain(m *testing.M) {
	if os.Getenv(startVariable) != "" {
		serveThroughStart()
	}
	testcluster.Main(probe.Game, arena.Game, skirmish.Game, cards.Game, swarm.Game)
	os.Exit(m.Run())
}
