package lobby

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/matchmaker"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// heartbeat keeps proxies from closing a search, and lets each end notice that the other has gone.
const heartbeat = 10 * time.Second

// FindMatch implements LobbyService.
func (l *Lobby) FindMatch(ctx context.Context, call *connect.Request[rallyv1.FindMatchRequest], stream *connect.ServerStream[rallyv1.FindMatchResponse]) error {
	// A player who hangs up must not leave a write in doubt, and with it a ticket that nobody holds.
	opening, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	who, err := l.admit(opening, call.Header())
	if err != nil {
		return err
	}
	s := &search{Lobby: l, who: who, stream: stream, hold: &storev1.Hold{Node: l.Cluster.ID(), Stream: rand.Uint64() | 1, Key: call.Msg.GetKey()}}
	if err = s.enter(opening, call.Msg); err == nil {
		err = s.wait(ctx)
	}
	// A node that stops, or loses etcd, leaves the place for the player to take up again.
	if err != nil && s.ticket != "" && l.open.Err() == nil && (ctx.Err() != nil || s.givenUp) {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		_ = l.Matchmaker.Leave(leaving, s.ticket, who.id, s.hold.GetStream()) // At worst the ticket expires.
	}
	return err
}

// search is one stream's hold on a ticket.
type search struct {
	*Lobby
	who    player
	hold   *storev1.Hold
	stream *connect.ServerStream[rallyv1.FindMatchResponse]
	ticket string
	// givenUp tells that a message could not be sent, or that the party will never gather.
	givenUp bool
}

func (s *search) enter(ctx context.Context, request *rallyv1.FindMatchRequest) (err error) {
	wanted, err := s.parse(request)
	if err != nil {
		return err
	}
	if s.ticket, err = s.Matchmaker.Resume(ctx, wanted.Player); err != nil || s.ticket != "" {
		return err
	}
	if err := cmp.Or(s.checkMatches(ctx, s.who), s.spend(ctx, s.who, searches)); err != nil {
		return err
	}
	switch {
	case wanted.Party != "":
		return s.guess(ctx, s.who, func() error { return s.begin(ctx, wanted) })
	case wanted.PartySize == 0:
		return s.begin(ctx, wanted)
	}
	if err := s.spend(ctx, s.who, rooms); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		wanted.Party = newCode(s.Settings.CodeLength)
		if err := s.begin(ctx, wanted); !errors.Is(err, matchmaker.ErrCodeTaken) || attempt == codeAttempts {
			return err
		}
	}
}

func (s *search) parse(request *rallyv1.FindMatchRequest) (wanted matchmaker.Search, err error) {
	wanted = matchmaker.Search{
		Queue: request.GetQueue(), Latencies: request.GetLatencies(), Attributes: request.GetAttributes(),
		Player: &storev1.TicketPlayer{PlayerId: s.who.id, Skill: s.who.skill, Data: s.who.data, Hold: s.hold},
	}
	queue, err := s.queue(wanted.Queue)
	switch size := int(request.GetPartySize()); {
	case request.GetParty() != "":
		wanted.Party, err = readCode("party", request.GetParty())
	case err == nil && (size < 0 || size > queue.TeamSize):
		err = failure(connect.CodeInvalidArgument, "partySize: this queue's teams have at most %d players", queue.TeamSize)
	case size > 1:
		wanted.PartySize = size
	}
	return wanted, cmp.Or(err, checkChoices(request.GetKey(), wanted.Attributes, wanted.Latencies))
}

func (s *search) begin(ctx context.Context, wanted matchmaker.Search) error {
	id, err := s.Matchmaker.Begin(ctx, wanted)
	switch {
	case err == nil:
		s.ticket = id
	case errors.Is(err, matchmaker.ErrNoParty):
		return failure(connect.CodeNotFound, "there is no such party, or it has found its match")
	case errors.Is(err, matchmaker.ErrPartyFull):
		return failure(connect.CodeResourceExhausted, "the party is complete")
	}
	return err
}

// wait tells the player how the ticket stands, until it has a match.
func (s *search) wait(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.open, func() { cancel(failure(connect.CodeUnavailable, "this node is stopping; call another")) })()
	changes := make(chan *storev1.Ticket)
	go func() {
		cancel(s.Store.FollowTicket(ctx, s.ticket, func(current store.Ticket) (bool, error) {
			select {
			case changes <- current.Ticket:
			case <-ctx.Done():
			}
			return false, ctx.Err()
		}))
	}()
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for ticket, told := (*storev1.Ticket)(nil), int32(-1); ; {
		select {
		case ticket = <-changes:
		case <-beat.C:
			told = -1
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if ticket == nil {
			continue
		}
		news, err := s.describe(ctx, ticket)
		if err == nil && (news.Missing != told || news.Token != "") {
			told, err = news.Missing, s.send(ctx, news)
		}
		if err != nil || news.Token != "" {
			return err
		}
	}
}

func (s *search) describe(ctx context.Context, ticket *storev1.Ticket) (*rallyv1.FindMatchResponse, error) {
	news := &rallyv1.FindMatchResponse{Party: ticket.GetPartyCode()}
	hold, state := matchmaker.HoldOf(ticket, s.who.id), ticket.GetState()
	// Nobody changes a hold while seats are being asked for, so the search's key has to do.
	ours := hold.GetStream() == s.hold.GetStream() || ticket.GetMatchId() != "" && hold.GetKey() != "" && hold.GetKey() == s.hold.GetKey()
	switch {
	case !ours:
		return nil, failure(connect.CodeAborted, "another search of yours has taken this one's place")
	case state == storev1.TicketState_TICKET_STATE_MATCHED:
		match, _, err := s.Store.LastRecord(ctx, ticket.GetMatchId())
		if err != nil {
			return nil, err
		}
		news.MatchId, news.Token = match.GetId(), s.API.SeatToken(match, seatOf(ticket.GetSeats(), s.who))
	case state == storev1.TicketState_TICKET_STATE_EXPIRED:
		return nil, failure(connect.CodeDeadlineExceeded, "no match was found in time")
	case state == storev1.TicketState_TICKET_STATE_CANCELLED:
		return nil, failure(connect.CodeAborted, "the search was cancelled")
	case store.IsGathering(ticket) && time.Now().UnixMilli() > ticket.GetGatherUntilUnixMs():
		s.givenUp = true
		return nil, failure(connect.CodeDeadlineExceeded, "the party did not gather in time")
	case store.IsGathering(ticket):
		news.Missing = int32(int(ticket.GetPartySize()) - len(ticket.GetPlayers()))
	}
	return news, nil
}

func (s *search) send(ctx context.Context, news *rallyv1.FindMatchResponse) error {
	_ = callerOf(ctx).response.SetWriteDeadline(time.Now().Add(heartbeat + writeTimeout))
	err := s.stream.Send(news)
	s.givenUp = err != nil
	return err
}
