package machine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/lab/netsim"
)

func TestALockstepSaveThatTakesOverTenSecondsIsSentOnce(t *testing.T) {
	// A checkpoint holds the params, so it has 1.5 MB.
	inWorld(t, fmt.Sprintf(`{"Padding": %q}`, strings.Repeat("x", 1_500_000)), func(w *world) {
		a := w.start(0, over(netsim.Profile{Delay: 20 * ms, Rate: 125_000, Queue: 200 * ms}))
		late := 0
		for range 450 {
			w.run(100 * ms)
			for _, tick := range a.unreported {
				// The server no longer has the hashes of these, so any will do.
				if w.tick > tick+660 {
					_ = a.ReportHash(tick, 0, w.now())
					late++
				}
			}
			a.unreported = nil
		}
		checkpoints := slices.DeleteFunc(slices.Clone(a.told), func(told string) bool { return told != "checkpoint" })
		if frames := uint64(len(a.told)); late == 0 || len(checkpoints) != 1 || frames < w.tick-60 {
			t.Errorf("%d checkpoints came, and %d frames of %d, after %d late reports", len(checkpoints), frames, w.tick, late)
		}
	}, func(def *game.Definition) { def.Lockstep = true })
}
