package actors

import (
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/game"
)

// lastWords is how long a channel outlives its purpose, to repeat a redirect or a refusal.
const lastWords = 2 * time.Second

// channel finds or starts a holder's channel. It is nil if the match is not taking clients, or has
// as many spectators as it may.
func (m *Match) channel(who holder) *actor.PID {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	pid := m.channels[who]
	if pid != nil {
		return pid
	}
	if who.seat == game.Spectator {
		if m.spectators >= m.host.settings.MaxSpectators {
			return nil
		}
		m.spectators++
	}
	pid = m.host.channels.spawn(onSender, new(mailbox), func() actor.Actor {
		return &watchedChannel{Actor: newChannelActor(m, who), match: m, holder: who}
	})
	m.channels[who] = pid
	return pid
}

func (m *Match) existingChannel(who holder) *actor.PID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.channels[who]
}

// tellChannel drops the message if the holder has no channel.
func (m *Match) tellChannel(who holder, message any) {
	if pid := m.existingChannel(who); pid != nil {
		m.host.tell(pid, message)
	}
}

func (m *Match) allChannels() []*actor.PID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.channels))
}

func (m *Match) tellChannels(message any) {
	for _, pid := range m.allChannels() {
		m.host.tell(pid, message)
	}
}

// retireChannel stops a holder's channel once it has had its last words.
func (m *Match) retireChannel(who holder) {
	if pid := m.existingChannel(who); pid != nil {
		m.host.stopLater(pid)
	}
}

func (m *Match) retireChannels() { m.host.stopLater(m.allChannels()...) }

func (h *Host) stopLater(pids ...*actor.PID) {
	stop := func() {
		for _, pid := range pids {
			h.system.Root.Stop(pid)
		}
	}
	if h.lifetime.Err() != nil {
		stop()
		return
	}
	h.clock.newAlarm(stop).by(time.Now().Add(lastWords))
}

// watchedChannel tells the match when a channel crashes or stops, which the channel cannot do.
type watchedChannel struct {
	actor.Actor
	match  *Match
	holder holder
}

func (c *watchedChannel) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Restarting:
		c.match.tell(&detach{holder: c.holder})
	case *actor.Stopping:
		c.match.tell(&detach{holder: c.holder})
		c.match.mu.Lock()
		delete(c.match.channels, c.holder)
		if c.holder.seat == game.Spectator {
			c.match.spectators--
		}
		c.match.mu.Unlock()
	}
	c.Actor.Receive(ctx)
}
