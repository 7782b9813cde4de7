package session

import (
	"errors"

	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/telemetry"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// ChannelPort is what a Channel acts on. L names a link, and its zero value none.
type ChannelPort[L comparable] interface {
	// Attach asks the match for the seat. It answers through Attached or Dismiss.
	Attach(Claim)
	// Detach tells the match that a session, or with 0 any, has no link, or that its player quits.
	Detach(session uint64, leave bool)
	// Command hands the match a client's next message. One that came by an earlier link, and has
	// not committed, may be handed over again.
	Command(session uint64, message reliable.Message)
	// Close ends a link.
	Close(L, wirev1.CloseReason)
}

// Channel is one seat's end of its links. At most one of them has the seat, or is waiting for it.
type Channel[L comparable] struct {
	port  ChannelPort[L]
	drops *telemetry.Drops

	// claim is the newest that was let through, and link the one that made it, while it lasts.
	claim Claim
	link  L
	// attached tells that the match has answered claim, and proven that it has accepted its session.
	attached, proven bool
	// left tells that the player quit while claim was waiting.
	left bool
	// orphaned tells that the match counts on a link which was closed to make way for claim.
	orphaned bool
	// refused tells that claim was dismissed while it waited, so no answer to it can be counted on.
	refused bool
	inbox   reliable.Inbox
}

// NewChannel returns a channel that knows nothing. The match's answer to a claim makes it whole.
func NewChannel[L comparable](port ChannelPort[L], drops *telemetry.Drops) *Channel[L] {
	return &Channel[L]{port: port, drops: drops}
}

// Claim takes a link's hello or resume, or a repeat of it.
func (c *Channel[L]) Claim(from L, claim Claim) {
	var none L
	sameSession := claim.Session == c.claim.Session
	switch {
	case from == c.link:
		return
	case sameSession && claim.Generation <= c.claim.Generation:
		c.port.Close(from, wirev1.CloseReason_CLOSE_REASON_SUPERSEDED)
		return
	case sameSession:
		c.CloseLink(wirev1.CloseReason_CLOSE_REASON_SUPERSEDED)
	case !claim.Resume:
		c.CloseLink(wirev1.CloseReason_CLOSE_REASON_REPLACED)
	case c.proven:
		c.port.Close(from, wirev1.CloseReason_CLOSE_REASON_REPLACED)
		return
	case c.link != none:
		// Only the match knows which of two sessions is the real one. This one asks again.
		c.port.Close(from, wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED)
		return
	}
	c.proven = sameSession && c.proven
	c.orphaned = c.orphaned || c.attached
	c.claim, c.link, c.attached, c.left, c.refused = claim, from, false, false, false
	c.port.Attach(claim)
}

// Attached takes the match's answer to a claim, and returns the link that is to be welcomed, if any.
func (c *Channel[L]) Attached(welcome *wirev1.Welcome) (L, bool) {
	if c.attached || welcome.Session != c.claim.Session || welcome.Generation != c.claim.Generation {
		var none L
		c.orphaned = !c.attached
		c.detachOrphan()
		return none, false
	}
	c.attached, c.proven, c.orphaned = true, true, false
	c.inbox.Reset(welcome.NextCommand)
	holder, ok := c.Holder()
	if !ok {
		c.port.Detach(c.claim.Session, c.left)
	}
	return holder, ok
}

// Holder returns the link that has the seat, if any.
func (c *Channel[L]) Holder() (L, bool) {
	var none L
	if !c.attached || c.link == none {
		return none, false
	}
	return c.link, true
}

// Offer takes a link's messages, and reports whether their envelope may be acknowledged.
func (c *Channel[L]) Offer(from L, messages []*wirev1.Message) bool {
	if holder, ok := c.Holder(); !ok || from != holder {
		c.drops.Inc(dropNoSeat)
		return false
	}
	err := c.inbox.Accept(messages)
	c.forward()
	switch {
	case errors.Is(err, reliable.ErrBeyondWindow):
		c.drops.Inc(dropMessageWindow)
	case err != nil:
		c.drops.Inc(dropBadMessage)
	}
	return err == nil
}

// Commit takes the number of the last command that has committed, which opens the window.
func (c *Channel[L]) Commit(position uint64) {
	if c.attached {
		c.inbox.Commit(position)
		c.forward()
	}
}

func (c *Channel[L]) forward() {
	for message, ok := c.inbox.Pop(); ok; message, ok = c.inbox.Pop() {
		c.port.Command(c.claim.Session, message)
	}
}

// Ended notes that a link is over. The end of any but the newest changes nothing.
func (c *Channel[L]) Ended(from L, leave bool) {
	var none L
	if from != c.link || from == none {
		return
	}
	c.link, c.left = none, leave
	c.inbox.DropWaiting()
	if c.attached {
		c.port.Detach(c.claim.Session, leave)
	}
}

// Dismiss closes the link of a session, or with 0 of any, because the match will not have it.
func (c *Channel[L]) Dismiss(session uint64, reason wirev1.CloseReason) {
	if session != 0 && session != c.claim.Session {
		return
	}
	if holder, ok := c.Holder(); ok {
		c.port.Close(holder, reason)
		c.Ended(holder, false)
		return
	}
	c.CloseLink(reason)
	c.refused = true
	c.detachOrphan()
}

// detachOrphan tells the match that no link will take the place of the one that it counts on. The
// refusal of the newest claim and the answer to an earlier one may come in either order.
func (c *Channel[L]) detachOrphan() {
	if c.orphaned && c.refused {
		c.orphaned = false
		c.port.Detach(0, false)
	}
}

// Release forgets the newest link without telling anyone, and returns it. It is for a match that
// is leaving this node, whose player has not dropped.
func (c *Channel[L]) Release() (L, bool) {
	var none L
	released := c.link
	c.link = none
	return released, released != none
}

// CloseLink ends the newest link without telling the match, as before the channel is thrown away.
func (c *Channel[L]) CloseLink(reason wirev1.CloseReason) {
	if released, ok := c.Release(); ok {
		c.port.Close(released, reason)
	}
}
