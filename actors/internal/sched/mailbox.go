package sched

import (
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/internal/base/ring"
)

const (
	// maxDepth is the depth at which a mailbox refuses droppable messages. The others are bounded
	// by their senders' windows.
	maxDepth = 2048
	// wakeAbove is the depth past which quiet messages wake an actor after all.
	wakeAbove = maxDepth / 2
)

// OnSender runs an actor on the goroutine that sends to it, unless it is running already.
var OnSender = actor.NewSynchronizedDispatcher(0)

// Quiet marks a message that can wait until something else wakes its actor.
type Quiet interface{ Quiet() }

// Droppable marks a message that a full mailbox may refuse. It then calls Dropped.
type Droppable interface{ Dropped() }

// Crash is the reason that a supervisor is given for a panic in an actor.
type Crash struct {
	Reason string
	Stack  []byte
}

// Mailbox replaces protoactor's own, which allocates for each message, cannot let one wait, and
// loses the stack of a panic. Senders on the path of every packet post to it without a PID, which
// spares them three cache misses.
type Mailbox struct {
	// OnGoexit, if set, is called when the actor ends its goroutine in the middle of a message. The
	// mailbox then goes on with the next.
	OnGoexit func()

	invoker    actor.MessageInvoker
	dispatcher actor.Dispatcher
	drainFunc  func()
	// direct lets a sender that finds the actor idle hand its message over without queueing it.
	direct bool

	mu sync.Mutex
	// Each queue keeps its order, and system messages overtake user messages.
	user, system ring.Queue[any]
	// running is set from when a drain is scheduled until it finds nothing to do. Only the goroutine
	// that sets it may start one, so the actor handles one message at a time.
	running bool
	// suspended holds user messages back, from a crash until the supervisor has dealt with it.
	suspended bool
}

func (m *Mailbox) RegisterHandlers(invoker actor.MessageInvoker, dispatcher actor.Dispatcher) {
	m.invoker, m.dispatcher, m.drainFunc, m.direct = invoker, dispatcher, m.drain, dispatcher == OnSender
	// A large match fills and empties its mailbox on every tick.
	m.user.Retain(maxDepth)
}

func (m *Mailbox) Start() {}

func (m *Mailbox) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.user.Len()
}

func (m *Mailbox) PostUserMessage(message any) {
	m.mu.Lock()
	if m.direct && !m.running && !m.suspended && m.user.Len() == 0 {
		m.running = true
		m.mu.Unlock()
		if !m.drainUntilPanic(message) {
			m.drain()
		}
		return
	}
	if m.user.Len() >= maxDepth {
		if extra, ok := message.(Droppable); ok {
			m.mu.Unlock()
			extra.Dropped()
			return
		}
	}
	m.user.Push(message)
	_, canWait := message.(Quiet)
	m.unlockAndWake(!m.suspended && (!canWait || m.user.Len() > wakeAbove))
}

// PostVia is PostUserMessage for work that its sender should not wait for. If that wakes the actor, it
// runs on another dispatcher than its own.
func (m *Mailbox) PostVia(dispatcher actor.Dispatcher, message any) {
	m.mu.Lock()
	m.user.Push(message)
	wake := !m.suspended && !m.running
	m.running = m.running || wake
	m.mu.Unlock()
	if wake {
		dispatcher.Schedule(m.drainFunc)
	}
}

func (m *Mailbox) PostSystemMessage(message any) {
	m.mu.Lock()
	m.system.Push(message)
	m.unlockAndWake(true)
}

func (m *Mailbox) unlockAndWake(wanted bool) {
	wake := wanted && !m.running
	m.running = m.running || wake
	m.mu.Unlock()
	if wake {
		m.dispatcher.Schedule(m.drainFunc)
	}
}

func (m *Mailbox) drain() {
	for !m.drainUntilPanic(nil) {
	}
}

// drainUntilPanic handles first, unless that is nil, and then what is queued.
func (m *Mailbox) drainUntilPanic(first any) (empty bool) {
	defer func() {
		if reason := recover(); reason != nil {
			// The message stays out of the failure: it may hold a player's data.
			m.invoker.EscalateFailure(Crash{Reason: fmt.Sprint(reason), Stack: debug.Stack()}, nil)
		} else if !empty && m.OnGoexit != nil {
			m.OnGoexit()
			m.dispatcher.Schedule(m.drainFunc)
		}
	}()
	if first != nil {
		m.invoker.InvokeUserMessage(first)
	}
	for {
		m.mu.Lock()
		switch {
		case m.system.Len() > 0:
			m.unlockAndRunSystem(m.system.Pop())
		case m.user.Len() > 0 && !m.suspended:
			message := m.user.Pop()
			m.mu.Unlock()
			m.invoker.InvokeUserMessage(message)
		default:
			m.running = false
			m.mu.Unlock()
			return true
		}
	}
}

func (m *Mailbox) unlockAndRunSystem(message any) {
	_, suspend := message.(*actor.SuspendMailbox)
	_, resume := message.(*actor.ResumeMailbox)
	if suspend || resume {
		m.suspended = suspend
		m.mu.Unlock()
		return
	}
	m.mu.Unlock()
	m.invoker.InvokeSystemMessage(message)
}
