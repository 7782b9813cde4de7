package telemetry

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"
)

func TestQuantilesOfRecentObservations(t *testing.T) {
	var h Durations
	h.Observe(time.Hour)
	earlier := h.Distribution()
	for range 99 {
		h.Observe(3 * time.Millisecond)
	}
	h.Observe(-time.Second)

	recent := h.Distribution().Since(earlier)
	if recent.Count() != 100 || math.Abs(recent.Sum-0.297) > 1e-9 {
		t.Errorf("count %d and sum %v, want 100 and 0.297", recent.Count(), recent.Sum)
	}
	if p99 := recent.Quantile(0.99); p99 <= 0.002 || p99 > 0.004 {
		t.Errorf("p99 is %v, want it in the bucket from 2 to 4 ms", p99)
	}
	if empty := earlier.Since(earlier).Quantile(0.99); empty != 0 {
		t.Errorf("the p99 of nothing is %v", empty)
	}
}

func TestRecordingOnThePacketPathAllocatesNothing(t *testing.T) {
	metrics, reason := new(Metrics), NewDropReason("test")
	if allocations := testing.AllocsPerRun(10, func() {
		metrics.PacketsIn.Add(3)
		metrics.Drops.Inc(reason)
		metrics.RTT.Observe(time.Millisecond)
		metrics.Loss.Observe(0.1)
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
	if got := metrics.Drops.Values()["test"]; got != 11 || NewDropReason("test") != reason {
		t.Errorf("%d drops under the reason's name, want 11", got)
	}
}

func TestLabelsAreBounded(t *testing.T) {
	var counts Labelled
	for i := range 64 + 10 {
		counts.Inc(fmt.Sprint(i))
	}
	if values := counts.Values(); len(values) != 64+1 || values["other"] != 10 {
		t.Errorf("%d labels, with %d under other", len(values), values["other"])
	}
}

func TestANodeWithoutTracingPassesTheTraceOn(t *testing.T) {
	const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	var off *Tracer
	ctx, span := off.Start(Under(context.Background(), traceparent), "match.place")
	span.End(nil)
	if got := Traceparent(ctx); got != traceparent {
		t.Errorf("got %q", got)
	}
	if got := Traceparent(Under(context.Background(), "junk")); got != "" {
		t.Errorf("junk became %q", got)
	}
}
