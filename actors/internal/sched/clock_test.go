package sched

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const ms = time.Millisecond

// belfry is a clock in virtual time, and a line for each ring and flush.
type belfry struct {
	*Clock
	t     *testing.T
	mu    sync.Mutex
	lines []string
}

func withClock(t *testing.T, test func(*belfry)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &belfry{t: t}
		s := Start(1, func() { b.note("flush") })
		defer s.Close()
		b.Clock = s.Clock
		synctest.Wait()
		test(b)
	})
}

func (b *belfry) note(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, line)
}

func (b *belfry) alarm(name string) *Alarm {
	return b.NewAlarm(func() { b.note(fmt.Sprint(name, " at ", b.Now())) })
}

// linesWithin lets time pass, and takes the lines so far.
func (b *belfry) linesWithin(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	lines := b.lines
	b.lines = nil
	return lines
}

func (b *belfry) wantWithinASecond(expected ...string) {
	b.t.Helper()
	if got := b.linesWithin(time.Second); !slices.Equal(got, expected) {
		b.t.Errorf("got %q, want %q", got, expected)
	}
}

func TestAlarmsShareTheNextOf480BeatsASecondUnlessTheyAreExact(t *testing.T) {
	withClock(t, func(b *belfry) {
		b.alarm("a").By(5 * ms)
		b.alarm("a").By(6 * ms)
		b.alarm("exact").ExactlyBy(7 * ms)
		b.After(25*ms, func() { b.note(fmt.Sprint("on a beat at ", b.Now())) })
		b.wantWithinASecond("a at 6.25ms", "a at 6.25ms", "flush", "exact at 7ms", "flush", "on a beat at 25ms", "flush")
	})
}

func TestAnAlarmRingsAtMostTenMicrosecondsEarlyToShareAWakeUp(t *testing.T) {
	withClock(t, func(b *belfry) {
		b.alarm("a").ExactlyBy(ms)
		b.alarm("b").ExactlyBy(ms + 10*time.Microsecond)
		b.alarm("c").ExactlyBy(ms + 11*time.Microsecond)
		b.wantWithinASecond("a at 1ms", "b at 1ms", "flush", "c at 1.011ms", "flush")
	})
}

func TestAnAlarmRingsOnceAtTheEarliestOfItsDeadlinesAndCanBeSetAgain(t *testing.T) {
	withClock(t, func(b *belfry) {
		a := b.alarm("a")
		for _, deadline := range []time.Duration{300 * ms, 100 * ms, 200 * ms} {
			a.ExactlyBy(deadline)
			// The clock goes to sleep for that deadline.
			synctest.Wait()
		}
		b.wantWithinASecond("a at 100ms", "flush")
		a.ExactlyBy(500 * ms)
		b.wantWithinASecond("a at 1s", "flush")
	})
}

func TestAlarmsRingInOrderHoweverTheyWereSetAndCancelled(t *testing.T) {
	withClock(t, func(b *belfry) {
		random, alarms, deadlines := rand.New(rand.NewPCG(1, 0)), make([]*Alarm, 200), map[int]time.Duration{}
		for i := range alarms {
			alarms[i] = b.alarm(fmt.Sprint(i))
		}
		for _, slot := range random.Perm(900) {
			i, deadline := random.IntN(len(alarms)), time.Duration(slot+1)*ms
			if random.IntN(4) == 0 {
				alarms[i].Cancel()
				delete(deadlines, i)
				continue
			}
			alarms[i].ExactlyBy(deadline)
			if earlier, set := deadlines[i]; !set || deadline < earlier {
				deadlines[i] = deadline
			}
		}
		var expected []string
		for at := ms; at < time.Second; at += ms {
			for i, deadline := range deadlines {
				if deadline == at {
					expected = append(expected, fmt.Sprint(i, " at ", at), "flush")
				}
			}
		}
		b.wantWithinASecond(expected...)
	})
}

func TestARingMaySetAlarmsAndASlowOneDelaysNoLaterDeadline(t *testing.T) {
	withClock(t, func(b *belfry) {
		next := b.alarm("next")
		b.After(0, func() {
			next.ExactlyBy(100 * ms)
			time.Sleep(30 * ms)
		})
		b.wantWithinASecond("flush", "next at 100ms", "flush")
	})
}

func TestPhasesTakeTheBeatsOfAPeriodInTurnWheneverTheyAreAskedFor(t *testing.T) {
	for _, rate := range []int{120, 60, 20, 1} {
		withClock(t, func(b *belfry) {
			period, taken := time.Second/time.Duration(rate), map[uint64]int{}
			for range 2 * 480 / rate {
				time.Sleep(7 * ms)
				phase := b.NextPhase(rate)
				if wait := phase - b.Now(); wait < -Slack || wait > period {
					b.t.Fatalf("at %d Hz a phase is %v away", rate, wait)
				}
				taken[beatAfter(phase)%uint64(480/rate)]++
			}
			for beat := range uint64(480 / rate) {
				want(b.t, fmt.Sprintf("at %d Hz, the phases on beat %d", rate, beat), taken[beat], 2)
			}
		})
	}
}

func TestBeatsAreExactAfterYears(t *testing.T) {
	const decade = 10 * 365 * 24 * time.Hour
	want(t, "the beat after a decade and 5 ms", beat(beatAfter(decade+5*ms)), decade+6250*time.Microsecond)
}
