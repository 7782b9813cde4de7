package actors

import (
	"maps"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/sched"
)

// channelLinger is how long a channel outlives its purpose, to repeat a redirect or a refusal.
const channelLinger = 2 * time.Second

// channelSet has the channel of each holder that has claimed a place in one match. It is the
// match's owner.Channels, and works without the match's actor.
type channelSet struct {
	match *Match

	// mu is never held while a channel is sent anything, since the channel then runs.
	mu       sync.Mutex
	byHolder map[owner.Holder]channelRef
	// spectators counts the spectators in byHolder.
	spectators int
}

type channelRef struct {
	pid     *actor.PID
	mailbox *sched.Mailbox
}

// open finds or starts a holder's channel. It is nil if the match is closed, or has as many
// spectators as it may.
func (c *channelSet) open(who owner.Holder) *actor.PID {
	host := c.match.host
	c.mu.Lock()
	defer c.mu.Unlock()
	// Close changes the phase before it lists the channels, so it misses none that is started here.
	if c.match.life.closed() {
		return nil
	}
	if channel, ok := c.byHolder[who]; ok {
		return channel.pid
	}
	if who.Spectator() {
		if c.spectators >= host.settings.MaxSpectators {
			return nil
		}
		c.spectators++
	}
	mailbox := new(sched.Mailbox)
	pid := host.supervisors.channels.spawn(sched.OnSender, mailbox, func() actor.Actor { return newChannelActor(c.match, who) })
	c.byHolder[who] = channelRef{pid: pid, mailbox: mailbox}
	return pid
}

// forget is for a channel that is stopping.
func (c *channelSet) forget(who owner.Holder) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byHolder, who)
	if who.Spectator() {
		c.spectators--
	}
}

func (c *channelSet) find(who owner.Holder) (channelRef, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	channel, ok := c.byHolder[who]
	return channel, ok
}

func (c *channelSet) all() map[owner.Holder]channelRef {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byHolder)
}

func (c *channelSet) Tell(who owner.Holder, notice owner.Notice) {
	if channel, ok := c.find(who); ok {
		channel.mailbox.PostUserMessage(notice)
	}
}

func (c *channelSet) TellAll(notice owner.Notice) {
	for _, channel := range c.all() {
		channel.mailbox.PostUserMessage(notice)
	}
}

// Retire stops a channel after channelLinger, unless its spectator has been let in by then.
func (c *channelSet) Retire(who owner.Holder) {
	channel, ok := c.find(who)
	if !ok {
		return
	}
	host := c.match.host
	retire := func() { host.stop(channel.pid) }
	if who.Spectator() {
		unlessWatching := task(func(a *matchActor) {
			if !a.owner.Watching(who) {
				host.stop(channel.pid)
			}
		})
		retire = func() { c.match.tell(unlessWatching) }
	}
	host.clock.After(channelLinger, retire)
}

// retireAll is for a match that is closed. A host that is closing has no time to linger.
func (c *channelSet) retireAll() {
	host, channels := c.match.host, c.all()
	retire := func() {
		for _, channel := range channels {
			host.stop(channel.pid)
		}
	}
	if host.lifetime.Err() != nil {
		retire()
	} else {
		host.clock.After(channelLinger, retire)
	}
}
