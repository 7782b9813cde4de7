package actors

import (
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner/ownertest"
)

func TestTheOwnerIsTestedOnTheDefaultSettings(t *testing.T) {
	want(t, "the defaults", DefaultSettings().forOwner(), ownertest.Settings())
}

// wantRange checks that a setting may be least and most, and that one step past either is refused by name.
func wantRange[T int | time.Duration](t *testing.T, name string, field func(*Settings) *T, least T, most ...T) {
	t.Helper()
	valid := map[T]bool{least - 1: false, least: true}
	for _, most := range most {
		valid[most], valid[most+1] = true, false
	}
	for value, ok := range valid {
		settings := DefaultSettings()
		*field(&settings) = value
		if err := settings.Validate(); (err == nil) != ok || err != nil && !strings.Contains(err.Error(), name) {
			t.Errorf("%s of %v gave %v", name, value, err)
		}
	}
}

func TestASettingOutOfItsRangeIsRefusedByName(t *testing.T) {
	wantRange(t, "seatHold", func(s *Settings) *time.Duration { return &s.SeatHold }, 1)
	wantRange(t, "seatClaim", func(s *Settings) *time.Duration { return &s.SeatClaim }, 1)
	wantRange(t, "holdTicks", func(s *Settings) *int { return &s.HoldTicks }, 0, 120)
	wantRange(t, "inputsBehind", func(s *Settings) *int { return &s.InputsBehind }, 0, 120)
	wantRange(t, "inputsAhead", func(s *Settings) *int { return &s.InputsAhead }, 1, 120)
	wantRange(t, "catchUp", func(s *Settings) *time.Duration { return &s.CatchUp }, 0)
	wantRange(t, "checkpointEvery", func(s *Settings) *time.Duration { return &s.CheckpointEvery }, 100*time.Millisecond, 10*time.Second)
	wantRange(t, "stepTimeout", func(s *Settings) *time.Duration { return &s.StepTimeout }, time.Second)
	wantRange(t, "linger", func(s *Settings) *time.Duration { return &s.Linger }, 0)
	wantRange(t, "maxSpectators", func(s *Settings) *int { return &s.MaxSpectators }, 0)
	wantRange(t, "packetRate", func(s *Settings) *int { return &s.Session.PacketRate }, 1)
}
