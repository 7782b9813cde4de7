package sched

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
)

// probe is an actor that notes what it is given. A message that is a func is run instead.
type probe struct {
	Mailbox
	got     []any
	crashes []Crash
	// scheduled has the drains that wait for a test to run them.
	scheduled []func()
}

// newProbe runs on a dispatcher, or with nil only when the test says.
func newProbe(dispatcher actor.Dispatcher) *probe {
	p := new(probe)
	if dispatcher == nil {
		dispatcher = p
	}
	p.RegisterHandlers(p, dispatcher)
	return p
}

func (p *probe) Schedule(drain func()) { p.scheduled = append(p.scheduled, drain) }
func (p *probe) Throughput() int       { return 0 }

func (p *probe) run() {
	for ; len(p.scheduled) > 0; p.scheduled = p.scheduled[1:] {
		p.scheduled[0]()
	}
}

func (p *probe) InvokeSystemMessage(message any) { p.InvokeUserMessage(message) }

func (p *probe) InvokeUserMessage(message any) {
	if act, ok := message.(func()); ok {
		act()
	} else {
		p.got = append(p.got, message)
	}
}

// EscalateFailure suspends the mailbox, as protoactor's does.
func (p *probe) EscalateFailure(reason, message any) {
	crash, _ := reason.(Crash)
	if message != nil {
		crash.Reason = "the failure holds its message"
	}
	p.crashes = append(p.crashes, crash)
	p.PostSystemMessage(new(actor.SuspendMailbox))
}

func (p *probe) wantGot(t *testing.T, expected ...any) {
	t.Helper()
	if !slices.Equal(p.got, expected) {
		t.Errorf("the actor got %v, want %v", p.got, expected)
	}
}

func want[T comparable](t *testing.T, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s: got %v, want %v", what, got, expected)
	}
}

type quiet int

func (quiet) Quiet() {}

type droppable struct{ dropped *int }

func (d droppable) Dropped() { *d.dropped++ }

func TestMessagesKeepTheirOrderButSystemMessagesOvertake(t *testing.T) {
	p := newProbe(nil)
	p.PostUserMessage("a")
	p.PostUserMessage("b")
	p.PostSystemMessage("stop")
	want(t, "drains scheduled", len(p.scheduled), 1)
	p.run()
	p.wantGot(t, "stop", "a", "b")
}

func TestQuietMessagesWaitUntilSomethingElseWakesTheActor(t *testing.T) {
	p := newProbe(nil)
	p.PostUserMessage(quiet(1))
	p.PostUserMessage(quiet(2))
	p.run()
	p.wantGot(t)
	p.PostUserMessage("tick")
	p.run()
	p.wantGot(t, quiet(1), quiet(2), "tick")
}

func TestMoreThan1024QuietMessagesWakeTheActorAfterAll(t *testing.T) {
	p := newProbe(nil)
	for i := range 1024 {
		p.PostUserMessage(quiet(i))
	}
	want(t, "drains scheduled by 1,024", len(p.scheduled), 0)
	p.PostUserMessage(quiet(0))
	want(t, "drains scheduled by one more", len(p.scheduled), 1)
}

func TestAMailboxOf2048RefusesOnlyWhatIsDroppable(t *testing.T) {
	p, dropped := newProbe(nil), 0
	for range 2050 {
		p.PostUserMessage(droppable{&dropped})
	}
	p.PostUserMessage("must arrive")
	want(t, "dropped", dropped, 2)
	want(t, "waiting", p.UserMessageCount(), 2049)
	p.run()
	want(t, "the last message", p.got[2048], "must arrive")
	p.PostUserMessage(droppable{&dropped})
	want(t, "dropped once there is room", dropped, 2)
}

func TestAnActorOnItsSenderRunsAtOnceButNeverWithinItself(t *testing.T) {
	p := newProbe(OnSender)
	p.PostUserMessage(func() {
		p.PostUserMessage("to itself")
		p.got = append(p.got, "first")
	})
	p.wantGot(t, "first", "to itself")
}

func explode() { panic("boom") }

func TestAPanicIsEscalatedWithItsStackAndHoldsMessagesBackUntilTheResume(t *testing.T) {
	for _, dispatcher := range []actor.Dispatcher{nil, OnSender} {
		p := newProbe(dispatcher)
		p.PostUserMessage(func() {
			p.PostUserMessage("queued")
			explode()
		})
		p.run()
		p.PostUserMessage("later")
		p.PostSystemMessage("restart")
		p.run()
		p.wantGot(t, "restart")
		if len(p.crashes) != 1 || p.crashes[0].Reason != "boom" || !strings.Contains(string(p.crashes[0].Stack), "sched.explode") {
			t.Fatalf("the crashes are %s", p.crashes)
		}
		p.PostSystemMessage(new(actor.ResumeMailbox))
		p.run()
		p.wantGot(t, "restart", "queued", "later")
	}
}

func TestASuspendedActorOnItsSenderDoesNotRun(t *testing.T) {
	p := newProbe(OnSender)
	p.PostSystemMessage(new(actor.SuspendMailbox))
	p.PostUserMessage("held")
	p.wantGot(t)
}

func TestManySendersReachAnActorOneAtATimeAndEachInOrder(t *testing.T) {
	const senders, each = 4, 2000
	pool := newPool(senders, func() {})
	defer pool.close()
	for _, dispatcher := range []actor.Dispatcher{pool, OnSender} {
		t.Run(fmt.Sprintf("%T", dispatcher), func(t *testing.T) {
			var (
				p       = newProbe(dispatcher)
				next    [senders]int
				inside  int
				handled sync.WaitGroup
			)
			handled.Add(senders * each)
			for sender := range senders {
				go func() {
					for i := range each {
						p.PostUserMessage(func() {
							defer handled.Done()
							inside++
							runtime.Gosched()
							want(t, "messages being handled", inside, 1)
							want(t, "the sender's next", i, next[sender])
							inside, next[sender] = inside-1, i+1
						})
					}
				}()
			}
			handled.Wait()
		})
	}
}

func TestAMailboxThatFillsAndEmptiesDoesNotAllocate(t *testing.T) {
	p := newProbe(nil)
	var nothing any = func() {}
	p.scheduled = make([]func(), 0, 100)
	allocations := testing.AllocsPerRun(10, func() {
		for range 2048 {
			p.PostUserMessage(nothing)
		}
		p.run()
	})
	want(t, "allocations", allocations, 0)
}
