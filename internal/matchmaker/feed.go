package matchmaker

import (
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/store"
)

// update is news of one ticket. Its record is empty if the ticket is closed, gone or unreadable.
type update struct {
	id string
	record
}

// feed is a store.Mirror that passes the open tickets to the actor.
type feed struct {
	// deliver returns once the actor has taken the news, which keeps its mailbox short.
	deliver func(updates []update, whole bool)
	listing []update
}

func updateOf(stored *mvccpb.KeyValue) update {
	news := update{id: store.LastID(stored.Key)}
	if ticket, err := decode(stored); err == nil && IsOpen(ticket.Ticket) && len(ticket.GetPlayers()) > 0 {
		news.record = ticket
	}
	return news
}

func (f *feed) Begin() { f.listing = nil }

func (f *feed) List(page []*mvccpb.KeyValue) {
	for _, stored := range page {
		if news := updateOf(stored); news.Ticket != nil {
			f.listing = append(f.listing, news)
		}
	}
}

func (f *feed) Listed(int64) {
	f.deliver(f.listing, true)
	f.listing = nil
}

func (f *feed) Change(events []*clientv3.Event) {
	updates := make([]update, len(events))
	for i, event := range events {
		updates[i] = updateOf(event.Kv)
	}
	f.deliver(updates, false)
}
