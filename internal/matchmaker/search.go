package matchmaker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// A search is a ticket whose players each hold their place with a stream in the lobby. A party's is
// in its queue only while all of its players are there.

const (
	// GatherFor is how long a party's code lets players in.
	GatherFor = 10 * time.Minute
	// orphanGrace is how long a player whose node has left the cluster has to take the search up on another.
	orphanGrace = 10 * time.Second
)

// The ways in which a search can fail to begin.
var (
	ErrNoParty   = errors.New("no party has that code")
	ErrPartyFull = errors.New("the party is complete")
	ErrCodeTaken = errors.New("the code is taken")
)

// Search is one player's request to wait.
type Search struct {
	Queue string
	// Player has a Hold.
	Player     *storev1.TicketPlayer
	Latencies  map[string]float64
	Attributes map[string]string
	// Party is the code of a party to join, or with a PartySize to found.
	Party     string
	PartySize int
}

func partyTicket(code string) string { return "t" + store.Stem("\x00party "+code) }

// Resume takes up a search that the player began under the same key, and returns its ticket's id, or
// else nothing. Any other search of the player's is left.
func (m *Matchmaker) Resume(ctx context.Context, player *storev1.TicketPlayer) (id string, err error) {
	for {
		latest, err := m.config.Store.LatestTicket(ctx, player.GetPlayerId())
		if errors.Is(err, store.ErrNoTicket) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		hold, key := HoldOf(latest.Ticket, player.GetPlayerId()), player.GetHold().GetKey()
		switch {
		case hold == nil:
			return "", nil
		case key == "" || hold.GetKey() != key:
			return "", m.Leave(ctx, latest.GetId(), player.GetPlayerId(), hold.GetStream())
		case store.IsClosed(latest.Ticket) && latest.GetMatchId() == "":
			return "", nil
		case !isWaiting(latest) && !store.IsGathering(latest.Ticket):
			// A change now would have the matchmaker ask for the seats again, under another key.
			return latest.GetId(), nil
		}
		next := proto.CloneOf(latest.Ticket)
		next.Players[indexOf(next, player.GetPlayerId())].Hold = player.GetHold()
		if _, err := m.swap(ctx, latest, next); !errors.Is(err, store.ErrTicketChanged) {
			return latest.GetId(), err
		}
	}
}

// Begin starts a search, or joins a party's, and returns its ticket's id.
func (m *Matchmaker) Begin(ctx context.Context, search Search) (id string, err error) {
	if search.Party != "" && search.PartySize == 0 {
		return partyTicket(search.Party), m.joinParty(ctx, search)
	}
	id = "t" + store.Stem("")
	if search.Party != "" {
		id = partyTicket(search.Party)
	}
	players := slices.Repeat([]*storev1.TicketPlayer{search.Player}, max(search.PartySize, 1))
	ticket, err := m.draft(ctx, id, Request{Queue: search.Queue, Players: players, Latencies: search.Latencies, Attributes: search.Attributes})
	if err != nil {
		return "", err
	}
	ticket.Format, ticket.Players = store.StrictTicketFormat, players[:1]
	if len(players) > 1 {
		ticket.State, ticket.PartyCode, ticket.PartySize = storev1.TicketState_TICKET_STATE_GATHERING, search.Party, uint32(len(players))
		ticket.GatherUntilUnixMs = time.Now().Add(GatherFor).UnixMilli()
	}
	if err = m.enqueue(ctx, ticket); errors.Is(err, cluster.ErrKeyReused) {
		err = ErrCodeTaken
	}
	return id, err
}

func (m *Matchmaker) joinParty(ctx context.Context, search Search) error {
	for {
		current, err := m.config.Store.Ticket(ctx, partyTicket(search.Party))
		now := time.Now()
		switch {
		case errors.Is(err, store.ErrNoTicket):
			return ErrNoParty
		case err != nil:
			return err
		case store.IsClosed(current.Ticket) || now.UnixMilli() > current.GetGatherUntilUnixMs():
			return ErrNoParty
		case !store.IsGathering(current.Ticket):
			return ErrPartyFull
		case search.Queue != "" && search.Queue != current.GetQueue():
			return &Refusal{"queue", fmt.Sprintf("the party is for %q", current.GetQueue())}
		case !maps.Equal(search.Attributes, current.GetAttributes()):
			return &Refusal{"attributes", fmt.Sprintf("the party has %q", current.GetAttributes())}
		}
		next := proto.CloneOf(current.Ticket)
		next.Players = append(next.Players, search.Player)
		if len(next.Players) == int(next.GetPartySize()) {
			next.State, next.ClockNode = storev1.TicketState_TICKET_STATE_WAITING, m.config.Node
			next.CreatedUnixMs, next.DeadlineUnixMs = now.UnixMilli(), now.UnixMilli()+current.GetDeadlineUnixMs()-current.GetCreatedUnixMs()
		}
		if err := m.config.Store.AdmitToTicket(ctx, current, next, search.Player.GetPlayerId()); !errors.Is(err, store.ErrTicketChanged) {
			return err
		}
	}
}

// Leave takes a player out of a search, unless another stream holds the place now or a match was found.
func (m *Matchmaker) Leave(ctx context.Context, id, player string, stream uint64) error {
	return m.config.Store.FollowTicket(ctx, id, func(current store.Ticket) (bool, error) {
		switch {
		case store.IsClosed(current.Ticket) || HoldOf(current.Ticket, player).GetStream() != stream:
			return true, nil
		case !isWaiting(current) && !store.IsGathering(current.Ticket):
			return false, nil
		}
		_, err := m.swap(ctx, current, without(current, func(p *storev1.TicketPlayer) bool { return p.GetPlayerId() == player }))
		if errors.Is(err, store.ErrTicketChanged) {
			return false, nil
		}
		return true, err
	})
}

// without cancels the search of one player, and has a party gather again.
func without(ticket store.Ticket, gone func(*storev1.TicketPlayer) bool) *storev1.Ticket {
	if ticket.GetPartySize() == 0 {
		return inState(ticket, storev1.TicketState_TICKET_STATE_CANCELLED, "", nil)
	}
	next := inState(ticket, storev1.TicketState_TICKET_STATE_GATHERING, "", nil)
	next.Players = slices.DeleteFunc(next.Players, gone)
	return next
}

// HoldOf is nil unless the player is in the ticket, through the lobby.
func HoldOf(ticket *storev1.Ticket, player string) *storev1.Hold {
	if at := indexOf(ticket, player); at >= 0 {
		return ticket.GetPlayers()[at].GetHold()
	}
	return nil
}

func indexOf(ticket *storev1.Ticket, player string) int {
	return slices.IndexFunc(ticket.GetPlayers(), func(p *storev1.TicketPlayer) bool { return p.GetPlayerId() == player })
}

// orphanTest tells a player whose stream was on a node that is gone.
func orphanTest(members []*storev1.Member) func(*storev1.TicketPlayer) bool {
	present := make(map[uint64]bool, len(members))
	for _, member := range members {
		present[member.GetId()] = true
	}
	return func(p *storev1.TicketPlayer) bool { return p.GetHold() != nil && !present[p.GetHold().GetNode()] }
}
