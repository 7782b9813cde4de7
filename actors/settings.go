package actors

import (
	"errors"
	"fmt"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/session"
	"github.com/rally/rally/internal/sim"
)

// Settings tune how matches run.
type Settings struct {
	// SeatHold is how long a seat waits for a player who has dropped.
	SeatHold time.Duration `yaml:"seatHold"`
	// SeatClaim is how long a seat waits for its player's first arrival.
	SeatClaim time.Duration `yaml:"seatClaim"`
	// HoldTicks is how long a missing input is held before it turns neutral.
	HoldTicks int `yaml:"holdTicks"`
	// InputsBehind and InputsAhead bound an input's tick, counted from the next to run.
	InputsBehind int `yaml:"inputsBehind"`
	InputsAhead  int `yaml:"inputsAhead"`
	// CatchUp is the longest stall whose ticks are made up for. Older ones are given up.
	CatchUp time.Duration `yaml:"catchUp"`
	// CheckpointEvery trades the cost of saving against the log that a takeover must replay.
	CheckpointEvery time.Duration `yaml:"checkpointEvery"`
	// StepTimeout is how long game code may run before its match is ended as hung.
	StepTimeout time.Duration `yaml:"stepTimeout"`
	// Linger is how long an ended match goes on handing clients what they lack.
	Linger        time.Duration `yaml:"linger"`
	MaxSpectators int           `yaml:"maxSpectators"`

	Session session.Settings `yaml:"session"`
}

// DefaultSettings suit a 60 Hz game on mobile networks.
func DefaultSettings() Settings {
	return Settings{
		SeatHold: sim.DefaultSeatHold, SeatClaim: sim.DefaultSeatClaim,
		HoldTicks: sim.DefaultHoldTicks, InputsBehind: 8, InputsAhead: 12,
		CatchUp: 250 * time.Millisecond, CheckpointEvery: time.Second, StepTimeout: 3 * time.Second,
		Linger: 10 * time.Second, MaxSpectators: 256, Session: session.DefaultSettings(),
	}
}

func (s Settings) forOwner() owner.Settings {
	return owner.Settings{
		SeatHold: s.SeatHold, SeatClaim: s.SeatClaim, CatchUp: s.CatchUp, CheckpointEvery: s.CheckpointEvery,
		HoldTicks: s.HoldTicks, InputsBehind: s.InputsBehind, InputsAhead: s.InputsAhead,
	}
}

// Validate names the first setting that is out of range.
func (s Settings) Validate() error {
	switch {
	case s.SeatHold <= 0 || s.SeatClaim <= 0:
		return errors.New("seatHold and seatClaim must be positive")
	case s.HoldTicks < 0 || s.HoldTicks > 120:
		return errors.New("holdTicks must be from 0 to 120")
	case s.InputsBehind < 0 || s.InputsBehind > 120 || s.InputsAhead < 1 || s.InputsAhead > 120:
		return errors.New("inputsBehind must be from 0 to 120, and inputsAhead from 1 to 120")
	case s.CatchUp < 0 || s.Linger < 0 || s.MaxSpectators < 0:
		return errors.New("catchUp, linger and maxSpectators must not be negative")
	case s.CheckpointEvery < 100*time.Millisecond || s.CheckpointEvery > 10*time.Second:
		return errors.New("checkpointEvery must be from 100ms to 10s")
	case s.StepTimeout < time.Second:
		return errors.New("stepTimeout must be at least 1s")
	}
	if err := s.Session.Validate(); err != nil {
		return fmt.Errorf("session: %w", err)
	}
	return nil
}
