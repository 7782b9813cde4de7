package actors

import (
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

const (
	// shedAbove is the depth past which a mailbox refuses droppable messages. The others are
	// bounded by their senders' windows.
	shedAbove = 2048
	// wakeAbove is the depth past which quiet messages wake an actor after all.
	wakeAbove = shedAbove / 2
)

// quiet marks a message that can wait until something else wakes its actor.
type quiet interface{ quiet() }

// droppable marks a message that a full mailbox may refuse. It then calls dropped.
type droppable interface{ dropped() }

// mailbox replaces protoactor's own, which allocates for each message, cannot let one wait, and
// loses the stack of a panic. Senders on the path of every packet post to it without a PID, which
// spares them three cache misses.
type mailbox struct {
	invoker    actor.MessageInvoker
	dispatcher actor.Dispatcher
	drainFunc  func()
	// direct lets a sender that finds the actor idle hand its message over without queueing it.
	direct bool

	mu                 sync.Mutex
	user, system       queue[any]
	running, suspended bool
}

func (m *mailbox) RegisterHandlers(invoker actor.MessageInvoker, dispatcher actor.Dispatcher) {
	m.invoker, m.dispatcher, m.drainFunc, m.direct = invoker, dispatcher, m.drain, dispatcher == onSender
}

func (m *mailbox) Start() {}

func (m *mailbox) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.user.len()
}

func (m *mailbox) PostUserMessage(message any) {
	m.mu.Lock()
	if m.direct && !m.running && !m.suspended && m.user.len() == 0 {
		m.running = true
		m.mu.Unlock()
		if !m.drainUntilPanic(message) {
			m.drain()
		}
		return
	}
	if m.user.len() > shedAbove {
		if extra, ok := message.(droppable); ok {
			m.mu.Unlock()
			extra.dropped()
			return
		}
	}
	m.user.push(message)
	_, canWait := message.(quiet)
	m.unlockAndWake(!m.suspended && (!canWait || m.user.len() > wakeAbove))
}

func (m *mailbox) PostSystemMessage(message any) {
	m.mu.Lock()
	m.system.push(message)
	m.unlockAndWake(true)
}

func (m *mailbox) unlockAndWake(wanted bool) {
	wake := wanted && !m.running
	m.running = m.running || wake
	m.mu.Unlock()
	if wake {
		m.dispatcher.Schedule(m.drainFunc)
	}
}

func (m *mailbox) drain() {
	for !m.drainUntilPanic(nil) {
	}
}

// drainUntilPanic handles first, unless that is nil, and then what is queued.
func (m *mailbox) drainUntilPanic(first any) (empty bool) {
	defer func() {
		if reason := recover(); reason != nil {
			// The message stays out of the failure: it may hold a player's data.
			m.invoker.EscalateFailure(crash{fmt.Sprint(reason), debug.Stack()}, nil)
		}
	}()
	if first != nil {
		m.invoker.InvokeUserMessage(first)
	}
	for {
		m.mu.Lock()
		switch {
		case m.system.len() > 0:
			m.unlockAndRunSystem(m.system.pop())
		case m.user.len() > 0 && !m.suspended:
			message := m.user.pop()
			m.mu.Unlock()
			m.invoker.InvokeUserMessage(message)
		default:
			m.running = false
			m.mu.Unlock()
			return true
		}
	}
}

func (m *mailbox) unlockAndRunSystem(message any) {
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
