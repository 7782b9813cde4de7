package store

import (
	"fmt"
	"slices"
	"testing"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func TestASummaryRemembersTheLast1024PlayersWhoLeft(t *testing.T) {
	summary := new(storev1.Summary)
	for i := range 1027 {
		next := &storev1.Summary{Seats: []*storev1.Seat{{PlayerId: "stays"}, {PlayerId: fmt.Sprint(i % 1026)}}}
		next.Departed = WithDeparted(summary, next)
		summary = next
	}
	has := func(player string) bool { return slices.Contains(summary.Departed, PlayerHash(player)) }
	if len(summary.Departed) != 1024 || has("1") || !has("2") || !has("1025") || has("stays") {
		t.Errorf("it remembers %d", len(summary.Departed))
	}
}
