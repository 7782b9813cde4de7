package matchmaker

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/store"
)

// maxSkew is how far a ticket's clock may be from the matchmaker's. It covers the time that storing
// the ticket may take.
const maxSkew = 3 * time.Second

// skewCorrector puts the times of tickets, which are those of the nodes that made them, on this node's clock.
type skewCorrector struct {
	*Matchmaker
	warnings rate.Sometimes
}

// fresh takes the watch's news, in which a new ticket has only just been made.
func (c *skewCorrector) fresh(updates []store.TicketUpdate) []store.TicketUpdate {
	for _, update := range updates {
		if ticket := update.Open; ticket != nil && ticket.Revision == ticket.Born {
			c.correct(ticket, time.Until(time.UnixMilli(ticket.GetCreatedUnixMs())))
		}
	}
	return updates
}

// listed takes tickets of any age, so it asks their nodes for the time.
func (c *skewCorrector) listed(ctx context.Context, updates []store.TicketUpdate) []store.TicketUpdate {
	if !slices.ContainsFunc(updates, func(update store.TicketUpdate) bool { return update.Open != nil }) {
		return updates
	}
	nodes, _ := c.config.Allocator.Nodes(ctx) // A ticket whose node does not answer is taken at its word.
	skews := map[string]time.Duration{}
	for _, node := range nodes {
		skews[node.Member.GetName()] = node.ClockSkew
	}
	for _, update := range updates {
		if update.Open != nil {
			c.correct(update.Open, skews[update.Open.GetClockNode()])
		}
	}
	return updates
}

// correct is given how far the ticket's clock is ahead. The new times are stored with its next change.
func (c *skewCorrector) correct(ticket *store.Ticket, skew time.Duration) {
	if skew.Abs() <= maxSkew {
		return
	}
	c.warnings.Do(func() {
		c.config.Log.Warn("clock skew: another node's clock differs from this one's; its tickets are corrected, but set both by NTP",
			"other", ticket.GetClockNode(), "ahead_by", skew.Round(time.Second))
	})
	corrected := proto.CloneOf(ticket.Ticket)
	corrected.CreatedUnixMs -= skew.Milliseconds()
	corrected.DeadlineUnixMs -= skew.Milliseconds()
	corrected.ClockNode = c.config.Node
	ticket.Ticket = corrected
}
