package web

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/base/wait"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const ticketPoll = 50 * time.Millisecond

// seat is what the page needs to play.
type seat struct {
	MatchID string `json:"matchId"`
	Token   string `json:"token"`
}

// join gives a reloaded page the seat that it had, and any other a seat from the matchmaker.
func (p *play) join(ctx context.Context, request playRequest) (seat, error) {
	found, err := call(ctx, p.api.Matches.FindPlayer, &rallyv1.FindPlayerRequest{PlayerId: request.Name})
	taken := seat{MatchID: found.GetMatch().GetId(), Token: found.GetSeat().GetToken()}
	if connect.CodeOf(err) == connect.CodeNotFound || err == nil && found.GetMatch().GetQueue() != p.config.Queue {
		taken, err = p.queue(ctx, request.Name)
	}
	if err != nil {
		return seat{}, err
	}
	p.bots.invite(taken.MatchID)
	return taken, nil
}

func (p *play) queue(ctx context.Context, name string) (seat, error) {
	tickets := p.api.Tickets
	created, err := call(ctx, tickets.CreateTicket, &rallyv1.CreateTicketRequest{
		Key:     rand.Text(),
		Queue:   p.config.Queue,
		Players: []*rallyv1.TicketPlayer{{PlayerId: name}},
	})
	if err != nil {
		return seat{}, err
	}
	ticket := created.GetTicket()
	for ticket.GetState() == rallyv1.TicketState_TICKET_STATE_WAITING {
		wait.Sleep(ctx, ticketPoll)
		current, err := call(ctx, tickets.GetTicket, &rallyv1.GetTicketRequest{TicketId: ticket.GetId()})
		if err != nil {
			return seat{}, errors.Join(err, p.withdraw(ctx, ticket.GetId()))
		}
		ticket = current.GetTicket()
	}
	if len(ticket.GetSeats()) == 0 {
		return seat{}, fmt.Errorf("no match was found: the ticket ended as %s", ticket.GetState())
	}
	return seat{MatchID: ticket.GetMatchId(), Token: ticket.GetSeats()[0].GetToken()}, nil
}

// withdraw frees the player's name for the next try, even if the page has stopped waiting.
func (p *play) withdraw(ctx context.Context, ticketID string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_, err := call(ctx, p.api.Tickets.CancelTicket, &rallyv1.CancelTicketRequest{TicketId: ticketID})
	return err
}
