package sched

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// crew is a pool in virtual time, whose tasks hold their workers until the test ends or lets go.
type crew struct {
	*Pool
	release        chan struct{}
	started, idles atomic.Int32
}

// withPool also fails if a worker outlives the pool, since synctest waits for every goroutine.
func withPool(t *testing.T, size int, test func(*testing.T, *crew)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &crew{release: make(chan struct{})}
		c.Pool = newPool(size, func() { c.idles.Add(1) })
		defer c.letGo()
		defer c.close()
		test(t, c)
	})
}

func (c *crew) schedule(tasks int) {
	release := c.release
	for range tasks {
		c.Schedule(func() {
			c.started.Add(1)
			<-release
		})
		synctest.Wait()
	}
}

func (c *crew) letGo() {
	close(c.release)
	c.release = make(chan struct{})
	synctest.Wait()
}

// startedAfter has the pool look out for slow workers, after some time.
func (c *crew) startedAfter(d time.Duration) int32 {
	time.Sleep(d)
	c.relieve()
	synctest.Wait()
	return c.started.Load()
}

func TestAnotherWorkerIsWokenForABacklogOfMoreThan16EachUpToThePoolsSize(t *testing.T) {
	withPool(t, 3, func(t *testing.T, c *crew) {
		c.schedule(1 + 16)
		want(t, "workers for a backlog of 16", c.started.Load(), 1)
		c.schedule(1)
		want(t, "workers for 17", c.started.Load(), 2)
		c.schedule(16)
		want(t, "workers for 32", c.started.Load(), 2)
		c.schedule(100)
		want(t, "workers for any more", c.started.Load(), 3)
	})
}

func TestASpareWorkerIsWokenOnceTheBusyOnesHaveTakenAMillisecond(t *testing.T) {
	withPool(t, 2, func(t *testing.T, c *crew) {
		c.schedule(3)
		want(t, "workers just before", c.startedAfter(time.Millisecond-1), 1)
		want(t, "workers after a millisecond", c.startedAfter(1), 2)
		want(t, "workers when none is spare", c.startedAfter(5*time.Millisecond), 2)
	})
}

func TestAWorkerThatIsStuckFor10msIsReplacedAndTheExtraOnesRetire(t *testing.T) {
	withPool(t, 1, func(t *testing.T, c *crew) {
		c.schedule(3)
		want(t, "workers just before", c.startedAfter(10*time.Millisecond-1), 1)
		want(t, "workers after 10 ms", c.startedAfter(1), 2)
		want(t, "workers after 20 ms", c.startedAfter(10*time.Millisecond), 3)
		want(t, "tasks are waiting", c.relieve(), false)
		c.letGo()
		want(t, "workers left", len(c.busy)+len(c.sleeping), 1)
	})
}

func TestAWorkerFlushesOnceForABatchAndIsUsedAgain(t *testing.T) {
	withPool(t, 2, func(t *testing.T, c *crew) {
		for batch := range int32(2) {
			c.schedule(5)
			want(t, "flushes within a batch", c.idles.Load(), batch)
			c.letGo()
			want(t, "flushes after it", c.idles.Load(), batch+1)
			want(t, "workers", len(c.sleeping), 1)
		}
	})
}

func TestTasksRunInOrderEvenIfThePoolCloses(t *testing.T) {
	withPool(t, 1, func(t *testing.T, c *crew) {
		order := ""
		c.schedule(1)
		for _, name := range []string{"a", "b", "c"} {
			c.Schedule(func() { order += name })
		}
		c.close()
		c.letGo()
		want(t, "the order", order, "abc")
	})
}

func TestTheClockLooksOutForAStuckWorkerWhileATaskWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, stuck, ran := Start(1, func() {}), make(chan struct{}), make(chan time.Duration, 1)
		defer s.Close()
		defer close(stuck)
		s.Clock.After(0, func() {
			s.Pool.Schedule(func() { <-stuck })
			s.Pool.Schedule(func() { ran <- s.Clock.Now() })
		})
		want(t, "the second task runs on the first beat after 10 ms", <-ran, 5*time.Second/480)
	})
}
