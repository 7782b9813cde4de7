package matchmaker

import (
	"cmp"
	"slices"
	"time"

	"github.com/rally/rally/internal/matchmaker/matching"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// entry is an open ticket.
type entry struct {
	record
	party matching.Party
	// busy is set while an allocation holds the ticket.
	busy bool
	gone bool
	// notBefore holds back a ticket whose last write failed.
	notBefore time.Time
}

// board is the actor's copy of the open tickets.
type board struct {
	byID map[string]*entry
	// queues holds each queue's tickets oldest first, and those gone since the last tidy.
	queues map[string][]*entry
}

func newBoard() board { return board{map[string]*entry{}, map[string][]*entry{}} }

// replace takes a whole listing. Tickets that are in both keep their marks.
func (b *board) replace(listing []update) {
	listed := make(map[string]bool, len(listing))
	for _, news := range listing {
		listed[news.id] = true
	}
	for id := range b.byID {
		if !listed[id] {
			b.remove(id)
		}
	}
	slices.SortFunc(listing, func(x, y update) int { return cmp.Compare(x.born, y.born) })
	b.apply(listing)
}

func (b *board) apply(updates []update) {
	for _, news := range updates {
		known := b.byID[news.id]
		if known != nil && news.Ticket != nil && known.born == news.born {
			known.record = news.record
			continue
		}
		b.remove(news.id)
		if news.Ticket != nil {
			b.add(news.record)
		}
	}
}

func (b *board) add(ticket record) {
	added := &entry{record: ticket, party: matching.Party{
		ID: ticket.GetId(), Created: time.UnixMilli(ticket.GetCreatedUnixMs()), Regions: ticket.GetRegions(),
	}}
	for _, player := range ticket.GetPlayers() {
		added.party.Players = append(added.party.Players, player.GetPlayerId())
		added.party.Skill += player.GetSkill() / float64(len(ticket.GetPlayers()))
	}
	b.byID[ticket.GetId()] = added
	b.queues[ticket.GetQueue()] = append(b.queues[ticket.GetQueue()], added)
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
