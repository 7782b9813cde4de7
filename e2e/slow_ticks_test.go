//go:build unix

package e2e

import (
	"testing"

	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/testcluster"
)

var at1Hz = testcluster.Games("probe at 1 Hz", func() game.Definition {
	slow := probe.Game
	slow.TickRate, slow.SnapshotRate = 1, 1
	return slow
}())

func TestTypeScriptClientKeepsItsLinkAtOneTickASecond(t *testing.T) {
	t.Parallel()
	root, err := testcluster.Root()
	if err != nil {
		t.Fatal(err)
	}
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1, Games: at1Hz})
	// The two bots play for 11 ticks. A starved node may really go silent, but not between every two of them.
	report := build{"current", testcluster.Build{Source: root}}.typeScriptBots(t, cluster, "probe", "1").check()
	if report.Resumes > 4 {
		t.Errorf("the bots resumed %d times", report.Resumes)
	}
}
