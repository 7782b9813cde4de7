package sched

import (
	"container/heap"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// beatsPerSecond is the grid that ticks and timers are gathered on. Waking a sleeping thread
	// costs as much as serving several players, so things that are due together share a wake-up.
	beatsPerSecond = 480
	// Slack is how early an alarm may ring. It absorbs the rounding between two ways of reaching
	// the same beat.
	Slack = 10 * time.Microsecond
)

// Clock is the node's one source of ticks and timers. Its times count from its start. Deadlines
// are absolute, so it cannot drift.
type Clock struct {
	origin time.Time
	// phases counts the calls of NextPhase.
	phases     atomic.Uint64
	wake, stop chan struct{}
	stopped    chan struct{}

	mu     sync.Mutex
	alarms alarmHeap
}

func newClock() *Clock {
	return &Clock{origin: time.Now(), wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{})}
}

func (c *Clock) close() {
	close(c.stop)
	<-c.stopped
}

// Now reads the clock.
func (c *Clock) Now() time.Duration { return time.Since(c.origin) }

// At is what the clock reads at a time.
func (c *Clock) At(t time.Time) time.Duration { return t.Sub(c.origin) }

// NextPhase picks a beat within one period from now, at which to start something that recurs rate
// times a second. Calls take the beats of a period in turn, which spreads the load over it.
func (c *Clock) NextPhase(rate int) time.Duration {
	beats, next := uint64(beatsPerSecond/rate), beatAfter(c.Now())
	return beat(next + (c.phases.Add(1)+beats-next%beats)%beats)
}

// beatAfter numbers the first beat at or after a time.
func beatAfter(t time.Duration) uint64 {
	t = max(t-Slack, 0)
	return uint64(t/time.Second*beatsPerSecond + (t%time.Second*beatsPerSecond+time.Second-1)/time.Second)
}

// beat is the time of a beat. Whole seconds are taken apart, or the product would overflow in a year.
func beat(n uint64) time.Duration {
	return time.Duration(n/beatsPerSecond)*time.Second + time.Duration(n%beatsPerSecond)*time.Second/beatsPerSecond
}

// run rings alarms until close, and calls idle after each batch of them.
func (c *Clock) run(idle func()) {
	defer close(c.stopped)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var due []*Alarm
	for {
		var sleep time.Duration
		due, sleep = c.takeDue(due[:0])
		if len(due) > 0 {
			for _, a := range due {
				a.ring()
			}
			clear(due)
			idle()
			continue
		}
		timer.Reset(sleep)
		select {
		case <-timer.C:
		case <-c.wake:
		case <-c.stop:
			return
		}
	}
}

func (c *Clock) takeDue(due []*Alarm) ([]*Alarm, time.Duration) {
	now := c.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.alarms) > 0 && c.alarms[0].due <= now+Slack {
		a, _ := heap.Pop(&c.alarms).(*Alarm)
		due = append(due, a)
	}
	if len(c.alarms) == 0 {
		return due, time.Hour
	}
	return due, c.alarms[0].due - now
}

// Alarm rings once on the clock's goroutine, where it should do no more than send a message.
type Alarm struct {
	clock *Clock
	ring  func()
	due   time.Duration
	// slot is the place in the heap, from 1. It is 0 while the alarm is not set.
	slot int
}

// NewAlarm returns an alarm that is not set.
func (c *Clock) NewAlarm(ring func()) *Alarm { return &Alarm{clock: c, ring: ring} }

// After calls ring on the first beat that is at least a delay from now.
func (c *Clock) After(delay time.Duration, ring func()) { c.NewAlarm(ring).By(c.Now() + delay) }

// By makes the alarm ring no later than the beat at or after the deadline. An alarm that is set
// earlier stays so, which spares the heap: its actor finds nothing due, and sets it again.
func (a *Alarm) By(deadline time.Duration) { a.ExactlyBy(beat(beatAfter(deadline))) }

// ExactlyBy is By without the rounding.
func (a *Alarm) ExactlyBy(deadline time.Duration) {
	c := a.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.slot != 0 && a.due <= deadline {
		return
	}
	first := len(c.alarms) == 0 || deadline+Slack < c.alarms[0].due
	a.due = deadline
	if a.slot == 0 {
		heap.Push(&c.alarms, a)
	} else {
		heap.Fix(&c.alarms, a.slot-1)
	}
	if first {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

// Cancel unsets the alarm. One that is ringing just now still rings.
func (a *Alarm) Cancel() {
	a.clock.mu.Lock()
	defer a.clock.mu.Unlock()
	if a.slot != 0 {
		heap.Remove(&a.clock.alarms, a.slot-1)
	}
}

type alarmHeap []*Alarm

func (h *alarmHeap) Len() int           { return len(*h) }
func (h *alarmHeap) Less(i, j int) bool { return (*h)[i].due < (*h)[j].due }

func (h *alarmHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].slot, s[j].slot = i+1, j+1
}

func (h *alarmHeap) Push(item any) {
	a, _ := item.(*Alarm)
	*h = append(*h, a)
	a.slot = len(*h)
}

func (h *alarmHeap) Pop() any {
	s := *h
	a := s[len(s)-1]
	s[len(s)-1], a.slot = nil, 0
	*h = s[:len(s)-1]
	return a
}
