package matchmaker

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/rally/rally/internal/matchmaker/matching"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// entry is an open ticket.
type entry struct {
	store.Ticket
	party matching.Party
	// busy is set while an allocation holds the ticket.
	busy bool
	gone bool
	// notBefore holds back a ticket whose last write failed.
	notBefore time.Time
	// orphanedAt is zero unless the node of one of its players' streams is gone.
	orphanedAt time.Time
}

// board is the actor's copy of the open tickets.
type board struct {
	byID map[string]*entry
	// queues holds each queue's tickets oldest first, and those gone since the last tidy.
	queues map[string][]*entry
}

func newBoard() board { return board{map[string]*entry{}, map[string][]*entry{}} }

// replace takes a whole listing. Tickets that are in both keep their marks.
func (b *board) replace(listing []store.TicketUpdate) {
	listing = slices.DeleteFunc(listing, func(update store.TicketUpdate) bool { return update.Open == nil })
	listed := make(map[string]bool, len(listing))
	for _, update := range listing {
		listed[update.ID] = true
	}
	for id := range b.byID {
		if !listed[id] {
			b.remove(id)
		}
	}
	slices.SortFunc(listing, func(x, y store.TicketUpdate) int { return cmp.Compare(x.Open.Born, y.Open.Born) })
	b.apply(listing)
}

func (b *board) apply(updates []store.TicketUpdate) {
	for _, update := range updates {
		known := b.byID[update.ID]
		if known != nil && update.Open != nil && known.Born == update.Open.Born {
			// A second listing must not undo the correction of its times.
			if known.Revision == update.Open.Revision {
				continue
			}
			// A party may have gathered again between two listings.
			if samePlayers(known.Ticket, *update.Open) {
				known.Ticket = *update.Open
				continue
			}
		}
		b.remove(update.ID)
		if update.Open != nil {
			b.add(*update.Open)
		}
	}
}

func samePlayers(a, b store.Ticket) bool {
	return slices.EqualFunc(a.GetPlayers(), b.GetPlayers(), func(p, q *storev1.TicketPlayer) bool { return p.GetPlayerId() == q.GetPlayerId() })
}

func (b *board) add(ticket store.Ticket) {
	added := &entry{Ticket: ticket, party: matching.Party{
		ID: ticket.GetId(), Created: time.UnixMilli(ticket.GetCreatedUnixMs()), Regions: ticket.GetRegions(),
		Kind: kindOf(ticket.GetAttributes()),
	}}
	for _, player := range ticket.GetPlayers() {
		added.party.Players = append(added.party.Players, player.GetPlayerId())
		added.party.Skill += player.GetSkill() / float64(len(ticket.GetPlayers()))
	}
	b.byID[ticket.GetId()] = added
	b.queues[ticket.GetQueue()] = append(b.queues[ticket.GetQueue()], added)
}

// kindOf is the same for equal attributes, and for no others.
func kindOf(attributes map[string]string) string {
	var kind []byte
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		kind = strconv.AppendQuote(strconv.AppendQuote(kind, name), attributes[name])
	}
	return string(kind)
}

func (b *board) remove(id string) {
	if known := b.byID[id]; known != nil {
		known.gone = true
		delete(b.byID, id)
	}
}

// tidy drops the tickets that have gone, and counts the rest.
func (b *board) tidy() *storev1.QueueDepths {
	depths := &storev1.QueueDepths{Format: store.Format, Queues: map[string]*storev1.QueueDepth{}}
	for name, entries := range b.queues {
		entries = slices.DeleteFunc(entries, func(e *entry) bool { return e.gone })
		if len(entries) == 0 {
			delete(b.queues, name)
			continue
		}
		b.queues[name] = entries
		depths.Queues[name] = &storev1.QueueDepth{Tickets: uint32(len(entries)), OldestUnixMs: entries[0].GetCreatedUnixMs()}
	}
	return depths
}
