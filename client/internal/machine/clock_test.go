package machine_test

import (
	"math"
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/netcode/quality"
)

// watchLead makes a client note how early its inputs arrive.
func watchLead(a *app, leads *[]time.Duration) {
	a.drop = func(p packet) bool {
		if p.GetReport().GetNewestInput() != 0 {
			*leads = append(*leads, time.Duration(p.Report.EarlyUs)*time.Microsecond)
		}
		return false
	}
}

func quantile(values []time.Duration, q float64) time.Duration {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

func TestInputsMakeTheirTickWithTheSmallestLead(t *testing.T) {
	for name, c := range map[string]struct {
		loss, burst, missed float64
		lead, echo          time.Duration
	}{
		"clean":    {0, 0, 0, 12 * ms, 135 * ms},
		"10% loss": {0.1, 0, 0.005, 55 * ms, 200 * ms},
		"20% loss": {0.2, 0, 0.005, 90 * ms, 250 * ms},
		"bursts":   {0.1, 3, 0.05, 110 * ms, 450 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, `{}`, func(w *world) {
				a := w.join(0, over(netsim.Profile{Delay: 50 * ms, Jitter: 5 * ms, Loss: c.loss, Burst: c.burst}))
				var leads, echoes []time.Duration
				watchLead(a, &leads)
				w.run(4 * time.Second)
				start, tick, fresh := w.now(), w.tick, w.fresh
				a.chatter(20 * time.Second)
				missed := 1 - float64(w.fresh-fresh)/float64(w.tick-tick)
				a.expect(a.sent)
				for i, command := range a.sent {
					echoes = append(echoes, a.eventAt[command]-start-time.Duration(i)*100*ms)
				}
				t.Logf("%.2f%% missed, lead %v, echo p99 %v, %+v", 100*missed, quantile(leads, 0.5), quantile(echoes, 0.99), a.Stats())
				if missed > c.missed || quantile(leads, 0.5) > c.lead || quantile(echoes, 0.99) > c.echo {
					t.Errorf("want at most %+v", c)
				}
			})
		})
	}
}

func TestTheClockFollowsAChangeOfDelay(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		var leads []time.Duration
		watchLead(a, &leads)
		for _, delay := range []time.Duration{130 * ms, 10 * ms, 35 * ms} {
			a.profile.Delay = delay
			w.run(1500 * ms)
			fresh := w.fresh
			w.run(8 * time.Second)
			if w.fresh-fresh != 480 || leads[len(leads)-1] > 10*ms {
				t.Errorf("at a delay of %v, %d of 480 inputs were in time, and the lead is %v", delay, w.fresh-fresh, leads[len(leads)-1])
			}
		}
	})
}

func TestEachPacketRepeatsFourInputsAndMoreUnderLoss(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a, count, distinct := w.join(0), 0, 0
		a.drop = func(p packet) bool {
			if p.GetInputs() != nil {
				count, distinct = len(p.Inputs.Data)+bits.OnesCount32(p.Inputs.Same), len(p.Inputs.Data)
			}
			return false
		}
		w.run(time.Second)
		if count != 4 || distinct != 1 {
			t.Errorf("%d inputs on a clean link, of which %d in full", count, distinct)
		}
		a.profile.Loss = 0.3
		w.run(5 * time.Second)
		if count != 8 {
			t.Errorf("%d inputs at 30%% loss", count)
		}
	})
}

func TestTheGameLearnsWhatThePlayerSaw(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		w.run(time.Second)
		seen := a.tick - 1
		_ = a.SetInput([]byte{2}, seen)
		w.run(100 * ms)
		if w.saw != seen {
			t.Errorf("the player saw tick %d, and the game was told %d", seen, w.saw)
		}
	})
}

func TestPredictionReplaysTheInputsSinceASnapshotUpToItsLimit(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0, over(netsim.Profile{Delay: 50 * ms}))
		w.run(time.Second)
		_ = a.SetInput([]byte{2}, 0)
		w.run(50 * ms)
		if replay := slices.Concat(a.InputsAfter(a.tick)...); len(replay) < 6 || len(replay) > 10 || !slices.Equal(replay[len(replay)-4:], []byte{1, 2, 2, 2}) {
			t.Errorf("replaying %v", replay)
		}
		a.drop = everything
		w.run(5 * time.Second)
		if len(a.InputsAfter(a.tick)) != 120 {
			t.Errorf("replaying %d ticks", len(a.InputsAfter(a.tick)))
		}
	})
}

func TestTheViewMovesSmoothlyBehindTheSnapshots(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0, over(netsim.Profile{Delay: 20 * ms}))
		// behind returns the mean size of the buffer in ticks, and the share of time that it was dry.
		behind := func() (buffer, dry float64) {
			w.run(4 * time.Second)
			last := a.ViewTick(w.now())
			for range 300 {
				w.run(10 * ms)
				tick := a.ViewTick(w.now())
				if math.Abs(tick-last-0.6) > 0.07 {
					t.Fatalf("in 10 ms the view went from tick %.2f to %.2f", last, tick)
				}
				last, buffer = tick, buffer+(float64(a.tick)-tick)/300
				if tick > float64(a.tick)+0.1 {
					dry += 1.0 / 300
				}
			}
			return buffer, dry
		}
		calm, _ := behind()
		a.profile.Jitter = 40 * ms
		jittery, dry := behind()
		a.profile = netsim.Profile{Delay: 90 * ms}
		fair, _ := behind()
		if calm > 1.5 || jittery < calm+1 || dry > 0.02 || fair < calm+2 || a.level != quality.Fair {
			t.Errorf("buffers of %.1f, %.1f (dry %.2f) and %.1f ticks at %v", calm, jittery, dry, fair, a.level)
		}
		a.drop = everything
		w.run(time.Second)
		if math.Abs(a.ViewTick(w.now())-float64(a.tick)-6) > 0.01 {
			t.Errorf("extrapolated from tick %d to %.2f", a.tick, a.ViewTick(w.now()))
		}
	})
}

func TestTheLevelChangesWhatAPlayerSeesAndNotWhatTheGameGets(t *testing.T) {
	var digests []uint32
	for level, delay := range []time.Duration{10 * ms, 100 * ms, 220 * ms, 420 * ms} {
		inWorld(t, `{}`, func(w *world) {
			a := w.join(0, over(netsim.Profile{Delay: delay}))
			w.run(4 * time.Second)
			w.digest = 0
			snapshots := a.Stats().Snapshots
			w.run(2 * time.Second)
			digests = append(digests, w.digest)
			if got := a.Stats().Snapshots - snapshots; int(a.level) != level || got != [...]uint64{60, 40, 30, 20}[level] {
				t.Errorf("at a delay of %v the link is %v, with %d snapshots in 2 s", delay, a.level, got)
			}
		})
	}
	if len(slices.Compact(digests)) != 1 || digests[0] == 0 {
		t.Errorf("the inputs differ between levels: %v", digests)
	}
}
