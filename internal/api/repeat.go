package api

import (
	"sync"
	"time"
)

// keepAlive is the longest that a stream stays silent, for the sake of proxies. Those that read
// HTTP/2 do not count its pings.
const keepAlive = 20 * time.Second

// repeater sends a stream's last message again whenever the stream has been silent for keepAlive.
type repeater[Message any] struct {
	mu sync.Mutex
	// send is nil once the handler is about to return.
	send  func(*Message) error
	last  *Message
	timer *time.Timer
}

func (r *repeater[Message]) Send(message *Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = message
	if r.timer == nil {
		r.timer = time.AfterFunc(keepAlive, r.repeat)
	}
	r.timer.Reset(keepAlive)
	return r.send(message)
}

func (r *repeater[Message]) repeat() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.send != nil && r.send(r.last) == nil {
		r.timer.Reset(keepAlive)
	}
}

func (r *repeater[Message]) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.send = nil
	if r.timer != nil {
		r.timer.Stop()
	}
}
