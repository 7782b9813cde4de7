package client_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/sim/step"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// The TypeScript client's tests read the same files.
func readVectors[T any](t *testing.T, name string) (cases []T) {
	data, err := os.ReadFile("../testdata/vectors/" + name)
	if err == nil {
		err = json.Unmarshal(data, &cases)
	}
	if err != nil || len(cases) == 0 {
		t.Fatalf("%s has %d cases: %v", name, len(cases), err)
	}
	return cases
}

func fromMillis(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

func TestRTTVectors(t *testing.T) {
	settings := reliable.DefaultSettings()
	near := func(got time.Duration, want float64) bool { return math.Abs(got.Seconds()*1000-want) < 0.005 }
	for _, steps := range readVectors[[]struct{ Sample, Smoothed, Jitter, Timeout float64 }](t, "rtt.json") {
		conn, now := reliable.NewConn(&settings, 0), time.Duration(0)
		for i, want := range steps {
			conn.Pack(nil, new(wirev1.Envelope), now)
			now += fromMillis(want.Sample)
			if err := conn.Receive(&wirev1.Envelope{Seq: uint64(i + 1), Ack: uint64(i + 1)}, now); err != nil {
				t.Fatal(err)
			}
			if !near(conn.RTT(), want.Smoothed) || !near(conn.Jitter(), want.Jitter) || !near(conn.RTO(), want.Timeout) {
				t.Errorf("RTT %v, jitter %v, time-out %v; want %+v", conn.RTT(), conn.Jitter(), conn.RTO(), want)
			}
		}
	}
}

func TestLevelVectors(t *testing.T) {
	type vector struct {
		RTTMs, Loss, JitterMs float64
		Level                 string
	}
	settings := quality.DefaultSettings()
	for _, steps := range readVectors[[]vector](t, "levels.json") {
		var level quality.Level
		for _, want := range steps {
			reading := quality.Reading{RTT: fromMillis(want.RTTMs), Jitter: fromMillis(want.JitterMs), Loss: want.Loss}
			level = settings.Decide(level, settings.Score(reading))
			if level.String() != want.Level {
				t.Errorf("got %v, want %+v", level, want)
			}
		}
	}
}

type diceRoller struct {
	game.State
	roll func(*rand.Rand)
}

func (d diceRoller) Step(tick game.Tick) { d.roll(tick.Rand()) }

func TestRandomVectors(t *testing.T) {
	type vector struct {
		Seed         uint64 `json:",string"`
		Tick         uint64
		Uint64       uint64 `json:",string"`
		Bounds, Ints [3]int
		Float64      float64
	}
	for _, want := range readVectors[vector](t, "random.json") {
		got := vector{Seed: want.Seed, Tick: want.Tick, Bounds: want.Bounds}
		new(step.Runner).Run(diceRoller{roll: func(random *rand.Rand) {
			got.Uint64 = random.Uint64()
			for i, bound := range want.Bounds {
				got.Ints[i] = random.IntN(bound)
			}
			got.Float64 = random.Float64()
		}}, &step.Input{Seed: want.Seed, Number: want.Tick})
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
