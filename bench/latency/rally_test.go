package main

import (
	"testing"
	"testing/synctest"
	"time"
)

// In virtual time the figures depend on the protocol alone, however slow the machine is.
func TestRallyMeetsItsTargetsInVirtualTime(t *testing.T) {
	for _, condition := range conditions {
		synctest.Test(t, func(t *testing.T) {
			var row tally
			if err := measure(connectRally, condition.profile(), 1, 10*time.Minute, &row); err != nil {
				t.Fatal(err)
			}
			t.Logf("%s: %d messages, p99 %v, p99.9 %v, %.0f bytes each",
				condition.name, len(row.delays), row.quantile(0.99), row.quantile(0.999), row.bytesPerMessage())
			if !condition.metBy(&row) {
				t.Errorf("%s: the target is %v and %.0f bytes", condition.name, condition.p99, condition.bytes)
			}
		})
	}
}
