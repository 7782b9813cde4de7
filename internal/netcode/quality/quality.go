// Package quality measures a link and sorts it into one of four levels, with hysteresis. A level
// changes what a player is sent and shown, never what the simulation decides.
package quality

import (
	"errors"
	"time"
)

// Level is a verdict on a link. Its values are those of the wire's Level.
type Level uint8

// The levels, from best to worst.
const (
	Good Level = iota
	Fair
	Poor
	Bad
)

func (l Level) String() string {
	return [...]string{"good", "fair", "poor", "bad"}[min(l, Bad)]
}

// SnapshotSixths is how many of every six snapshots a client at this level is sent.
func (l Level) SnapshotSixths() int {
	return [...]int{6, 4, 3, 2}[min(l, Bad)]
}

// Threshold is a pair of scores: a level is entered at or above Enter, and left below Leave.
type Threshold struct {
	Enter float64 `yaml:"enter"`
	Leave float64 `yaml:"leave"`
}

// Settings are the tunables of link quality.
type Settings struct {
	// A reading averages the last Samples samples, taken every Interval.
	Interval time.Duration `yaml:"interval"`
	Samples  int           `yaml:"samples"`
	// The score is the weighted sum of RTT in ms, loss from 0 to 1, and jitter in ms.
	RTTWeight    float64 `yaml:"rttWeight"`
	LossWeight   float64 `yaml:"lossWeight"`
	JitterWeight float64 `yaml:"jitterWeight"`

	Fair Threshold `yaml:"fair"`
	Poor Threshold `yaml:"poor"`
	Bad  Threshold `yaml:"bad"`
}

// DefaultSettings are lenient about loss, since repeats hide most of it.
func DefaultSettings() Settings {
	return Settings{
		Interval: 100 * time.Millisecond, Samples: 30,
		RTTWeight: 0.5, LossWeight: 1000, JitterWeight: 1,
		Fair: Threshold{Enter: 80, Leave: 50},
		Poor: Threshold{Enter: 200, Leave: 140},
		Bad:  Threshold{Enter: 400, Leave: 300},
	}
}

// Validate names the first setting that makes no sense.
func (s *Settings) Validate() error {
	switch {
	case s.Interval <= 0 || s.Samples < 1 || s.Samples > 1000:
		return errors.New("interval must be above 0, and samples from 1 to 1000")
	case s.RTTWeight < 0 || s.LossWeight < 0 || s.JitterWeight < 0:
		return errors.New("rttWeight, lossWeight and jitterWeight must be 0 or more")
	case s.Fair.Leave > s.Fair.Enter || s.Poor.Leave > s.Poor.Enter || s.Bad.Leave > s.Bad.Enter:
		return errors.New("a level's leave must not be above its enter")
	case s.Fair.Enter > s.Poor.Enter || s.Poor.Enter > s.Bad.Enter:
		return errors.New("fair, poor and bad must be entered in that order")
	}
	return nil
}

// Reading is the state of a link, averaged.
type Reading struct {
	RTT, Jitter time.Duration
	// Loss is from 0 to 1.
	Loss float64
}

// Score weighs a reading. Lower is better.
func (s *Settings) Score(r Reading) float64 {
	const ms = float64(time.Millisecond)
	return s.RTTWeight*float64(r.RTT)/ms + s.LossWeight*r.Loss + s.JitterWeight*float64(r.Jitter)/ms
}

// Decide returns the level that follows from a score. It is at most one step from the current one.
func (s *Settings) Decide(current Level, score float64) Level {
	thresholds := [...]Threshold{Fair: s.Fair, Poor: s.Poor, Bad: s.Bad}
	switch {
	case current < Bad && score >= thresholds[current+1].Enter:
		return current + 1
	case current > Good && score < thresholds[current].Leave:
		return current - 1
	default:
		return current
	}
}
