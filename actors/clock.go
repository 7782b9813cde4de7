package actors

import (
	"container/heap"
	"sync"
	"time"
)

const (
	// beatsPerSecond is the grid that ticks and timers are gathered on. Waking a sleeping thread
	// costs as much as serving several players, so things that are due together share a wake-up.
	beatsPerSecond = 480
	// beatSlack absorbs the rounding between two ways of reaching the same beat.
	beatSlack = 10 * time.Microsecond
)

// clock is the node's one source of ticks and timers. Deadlines are absolute, so it cannot drift.
type clock struct {
	origin time.Time
	// idle runs after each batch of alarms.
	idle       func()
	wake, stop chan struct{}
	stopped    chan struct{}

	mu     sync.Mutex
	alarms alarmHeap
}

func newClock(idle func()) *clock {
	return &clock{
		origin: time.Now(), idle: idle,
		wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
}

func (c *clock) close() {
	close(c.stop)
	<-c.stopped
}

// periods is the length of n periods at a rate a second, without a rounding error that adds up.
func periods(n uint64, rate int) time.Duration {
	whole, part := n/uint64(rate), n%uint64(rate)
	return time.Duration(whole)*time.Second + time.Duration(part)*time.Second/time.Duration(rate)
}

// beatAfter numbers the first beat at or after a time.
func (c *clock) beatAfter(t time.Time) uint64 {
	since := max(t.Sub(c.origin)-beatSlack, 0)
	return uint64(since/time.Second*beatsPerSecond + (since%time.Second*beatsPerSecond+time.Second-1)/time.Second)
}

func (c *clock) beat(n uint64) time.Time { return c.origin.Add(periods(n, beatsPerSecond)) }

func (c *clock) run() {
	defer close(c.stopped)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var due []*alarm
	for {
		var sleep time.Duration
		if due, sleep = c.takeDue(due[:0]); len(due) > 0 {
			for _, a := range due {
				a.ring()
			}
			clear(due)
			c.idle()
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

func (c *clock) takeDue(due []*alarm) ([]*alarm, time.Duration) {
	now := time.Since(c.origin)
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.alarms) > 0 && c.alarms[0].due <= now+beatSlack {
		a, _ := heap.Pop(&c.alarms).(*alarm)
		due = append(due, a)
	}
	if len(c.alarms) == 0 {
		return due, time.Hour
	}
	return due, c.alarms[0].due - now
}

// alarm rings once on the clock's goroutine, where it should do no more than send a message.
type alarm struct {
	clock *clock
	ring  func()
	due   time.Duration
	// slot is the place in the heap, from 1. It is 0 while the alarm is not set.
	slot int
}

func (c *clock) newAlarm(ring func()) *alarm { return &alarm{clock: c, ring: ring} }

// by makes the alarm ring no later than the beat at or after the deadline. An alarm that is set
// earlier stays so, which spares the heap: its owner finds nothing due, and sets it again.
func (a *alarm) by(deadline time.Time) { a.exactlyBy(a.clock.beat(a.clock.beatAfter(deadline))) }

// exactlyBy is by without the rounding.
func (a *alarm) exactlyBy(deadline time.Time) {
	c := a.clock
	due := deadline.Sub(c.origin)
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.slot != 0 && a.due <= due {
		return
	}
	first := len(c.alarms) == 0 || due+beatSlack < c.alarms[0].due
	if a.due = due; a.slot == 0 {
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

// cancel unsets the alarm. One that is ringing just now still rings.
func (a *alarm) cancel() {
	a.clock.mu.Lock()
	defer a.clock.mu.Unlock()
	if a.slot != 0 {
		heap.Remove(&a.clock.alarms, a.slot-1)
	}
}

type alarmHeap []*alarm

func (h *alarmHeap) Len() int           { return len(*h) }
func (h *alarmHeap) Less(i, j int) bool { return (*h)[i].due < (*h)[j].due }

func (h *alarmHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].slot, s[j].slot = i+1, j+1
}

func (h *alarmHeap) Push(item any) {
	a, _ := item.(*alarm)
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
