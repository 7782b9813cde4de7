package api

import (
	"math"
	"testing"

	"github.com/rally/rally/cluster"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func TestATickPast32BitsDoesNotWrap(t *testing.T) {
	const tick = 1<<32 + 5
	match := describe(cluster.Status{Result: &storev1.Result{Match: &storev1.Match{Summary: &storev1.Summary{Tick: tick}}}})
	if result := match.GetResult(); match.GetTick() != math.MaxUint32 || result.GetTick() != math.MaxUint32 || match.GetFullTick() != tick || result.GetFullTick() != tick {
		t.Errorf("the match is %v", match)
	}
}
