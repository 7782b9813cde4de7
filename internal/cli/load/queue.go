package load

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"

	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/base/wait"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const (
	// queueTimeout is how long bots wait when no ticket at all is being matched.
	queueTimeout = 15 * time.Second
	ticketPoll   = 100 * time.Millisecond
)

// waiting is a bot with a ticket.
type waiting struct {
	bot      *bot
	ticketID string
}

// queueUp gets the bots their tokens from the matchmaker. One that is not matched fails.
func (r *run) queueUp(ctx context.Context) error {
	if err := r.api.call(ctx, r.findQueue); err != nil {
		return err
	}
	tickets := make([]waiting, len(r.bots))
	for i, b := range r.bots {
		tickets[i].bot = b
	}
	tickets, err := r.eachTicket(ctx, tickets, r.createTicket)
	for progress := time.Now(); err == nil && len(tickets) > 0 && time.Since(progress) < queueTimeout && wait.Sleep(ctx, ticketPoll); {
		before := len(tickets)
		tickets, err = r.eachTicket(ctx, tickets, getTicket)
		if len(tickets) < before {
			progress = time.Now()
		}
	}
	_, cancelErr := r.eachTicket(context.WithoutCancel(ctx), tickets, cancelTicket)
	if err := cmp.Or(err, cancelErr); err != nil {
		return fmt.Errorf("queue %s: %w", r.Queue, err)
	}
	return ctx.Err()
}

func (r *run) findQueue(ctx context.Context, node *apiclient.Client) error {
	reply, err := node.Tickets.ListQueues(ctx, connect.NewRequest(&rallyv1.ListQueuesRequest{}))
	if err != nil {
		return err
	}
	var names []string
	for _, queue := range reply.Msg.GetQueues() {
		if queue.GetName() == r.Queue {
			r.Game, r.MatchSize = queue.GetGame(), int(queue.GetTeams()*queue.GetTeamSize())
			return nil
		}
		names = append(names, queue.GetName())
	}
	return fmt.Errorf("--queue: the cluster has no queue %q, only %q", r.Queue, names)
}

type ticketCall func(context.Context, *apiclient.Client, *waiting) (*rallyv1.Ticket, error)

// eachTicket makes one call for each bot, and returns those that are still waiting.
func (r *run) eachTicket(ctx context.Context, tickets []waiting, call ticketCall) ([]waiting, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i := range tickets {
		group.Go(func() error {
			return r.api.call(ctx, func(ctx context.Context, node *apiclient.Client) error {
				ticket, err := call(ctx, node, &tickets[i])
				if err == nil {
					r.follow(&tickets[i], ticket)
				}
				return err
			})
		})
	}
	err := group.Wait()
	var rest []waiting
	for _, w := range tickets {
		if w.ticketID != "" {
			rest = append(rest, w)
		}
	}
	return rest, err
}

func (r *run) follow(w *waiting, ticket *rallyv1.Ticket) {
	w.ticketID = ""
	switch {
	case ticket.GetState() == rallyv1.TicketState_TICKET_STATE_WAITING:
		w.ticketID = ticket.GetId()
	case len(ticket.GetSeats()) > 0:
		r.seat(w.bot, ticket.GetMatchId(), ticket.GetSeats()[0].GetToken())
	default:
		w.bot.fail(fmt.Errorf("a ticket was not matched: queue %s makes matches of %d", r.Queue, r.MatchSize))
	}
}

func (r *run) createTicket(ctx context.Context, node *apiclient.Client, w *waiting) (*rallyv1.Ticket, error) {
	reply, err := node.Tickets.CreateTicket(ctx, connect.NewRequest(&rallyv1.CreateTicketRequest{
		Key: w.bot.playerID, Queue: r.Queue, Players: []*rallyv1.TicketPlayer{{PlayerId: w.bot.playerID}},
	}))
	if err != nil {
		return nil, err
	}
	return reply.Msg.GetTicket(), nil
}

func getTicket(ctx context.Context, node *apiclient.Client, w *waiting) (*rallyv1.Ticket, error) {
	reply, err := node.Tickets.GetTicket(ctx, connect.NewRequest(&rallyv1.GetTicketRequest{TicketId: w.ticketID}))
	if err != nil {
		return nil, err
	}
	return reply.Msg.GetTicket(), nil
}

func cancelTicket(ctx context.Context, node *apiclient.Client, w *waiting) (*rallyv1.Ticket, error) {
	reply, err := node.Tickets.CancelTicket(ctx, connect.NewRequest(&rallyv1.CancelTicketRequest{TicketId: w.ticketID}))
	if err != nil {
		return nil, err
	}
	return reply.Msg.GetTicket(), nil
}
