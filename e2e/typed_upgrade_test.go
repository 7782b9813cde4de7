//go:build unix

package e2e

import (
	"maps"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game/typed"
	"github.com/rally/rally/internal/testcluster"
)

func buildWalk(t *testing.T, tags string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "walk")
	if output, err := exec.Command("go", "build", "-tags="+tags, "-ldflags=-s -w", "-o", binary, "./testdata/walk").CombinedOutput(); err != nil {
		t.Fatalf("build walk: %v\n%s", err, output)
	}
	return binary
}

func TestBothClientsPlayThroughAnUpgradeThatAddsFields(t *testing.T) {
	t.Parallel()
	// These are the first version's.
	type (
		Walker  struct{ X int }
		Stick   struct{ Speed uint8 }
		Pay     struct{ Gold int }
		Receipt struct{ Total int }
	)
	const speed = 5
	schema := typed.NewSchema()
	walkers, sticks, pays := typed.NewEntity[Walker](schema), typed.NewInput[Stick](schema), typed.NewRequest[Pay, Receipt](schema)

	script := build{"current", testcluster.Build{Source: ".."}}.bundle(t, "../compat/walker.ts")
	first, second := buildWalk(t, ""), buildWalk(t, "v2")
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1, Binary: first})
	m := newStudioMatch(t, cluster, "walk", "{}", "go", "ts")
	typeScript := startBots(t, "TypeScript walker", cluster.CommandOf("node", script, m.tokens[1]))
	c := m.join(m.tokens[0], client.WithSchema(schema))
	m.must(c.SetInput(sticks.Encode(Stick{speed})))

	paid, epoch, seen := 0, uint64(0), map[uint32]Walker{}
	playUntil := func(done func() bool) {
		for !done() {
			receipt, err := client.Ask(m.ctx, c, pays, Pay{Gold: 1})
			m.must(err)
			paid++
			snapshot := nextOfKind[*client.Snapshot](m, c)
			epoch, seen = snapshot.Epoch, maps.Collect(walkers.In(snapshot.All()))
			if receipt.Total != paid || len(seen) != 2 || seen[0].X%speed != 0 {
				t.Fatalf("payment %d gave %+v, and the walkers are %v", paid, receipt, seen)
			}
		}
	}
	playUntil(func() bool { return seen[0].X > 0 && seen[1].X > 0 })
	cluster.Add(testcluster.NodeOptions{Binary: second})
	cluster.Nodes[0].Terminate()
	playUntil(func() bool { return c.Info().GameVersion == 2 })
	playUntil(func() bool { return epoch == c.Info().Epoch })
	before := seen[0].X
	playUntil(func() bool { return seen[0].X > before+20*speed })
	typeScript.check()
	m.must(cluster.Nodes[0].Wait())
}
