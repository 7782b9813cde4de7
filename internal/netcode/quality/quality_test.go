package quality

import (
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
)

const ms = time.Millisecond

func TestDecide(t *testing.T) {
	settings := DefaultSettings()
	rtt := func(n int) float64 { return settings.Score(Reading{RTT: time.Duration(n) * ms}) }
	for name, test := range map[string]struct {
		scores []float64
		want   []Level
	}{
		"wobble stays fair":  {[]float64{85, 75, 85, 75}, []Level{Fair, Fair, Fair, Fair}},
		"rising RTT":         {[]float64{rtt(200), rtt(500), rtt(1000)}, []Level{Fair, Poor, Bad}},
		"one step at a time": {[]float64{999, 999, 999, 999, 0, 0, 0, 0}, []Level{Fair, Poor, Bad, Bad, Poor, Fair, Good, Good}},
		"edges":              {[]float64{79.9, 80, 200, 400, 300, 299.9, 140, 139.9, 50, 49.9}, []Level{Good, Fair, Poor, Bad, Bad, Poor, Poor, Fair, Fair, Good}},
	} {
		var got []Level
		level := Good
		for _, score := range test.scores {
			level = settings.Decide(level, score)
			got = append(got, level)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

type source struct {
	rtt, jitter time.Duration
	counts      reliable.Counts
}

func (s *source) RTT() time.Duration      { return s.rtt }
func (s *source) Jitter() time.Duration   { return s.jitter }
func (s *source) Counts() reliable.Counts { return s.counts }

func TestMeterAveragesTheLastThirtySamples(t *testing.T) {
	settings := DefaultSettings()
	var meter Meter
	var now time.Duration
	measured := source{rtt: 100 * ms, jitter: 4 * ms}
	run := func(samples int, lost uint64) {
		for range samples {
			measured.counts.Acked += 10 - lost
			measured.counts.Lost += lost
			if !meter.Update(&settings, &measured, now) || meter.Update(&settings, &measured, now+99*ms) {
				t.Fatal("a sample is due every 100 ms")
			}
			now += 100 * ms
		}
	}
	run(40, 0)
	measured.rtt = 300 * ms
	run(15, 2)
	want := Reading{RTT: 200 * ms, Jitter: 4 * ms, Loss: 0.1}
	if got := meter.Reading(); got != want || settings.Score(got) != 204 || meter.Level() != Poor {
		t.Fatalf("%+v scores %v, at %v", got, settings.Score(got), meter.Level())
	}
}
