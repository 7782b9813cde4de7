package lobby

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"connectrpc.com/connect"

	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// silence is how long a search's stream may say nothing. The lobby speaks every 10 s.
const silence = 15 * time.Second

// Party is players who queue together. Set Size to found one, or Code to join one.
type Party struct {
	Size int
	Code string
	// Changed, if set, is told the code to pass on, and how many players have yet to come.
	Changed func(code string, missing int)
}

// FindMatch waits in a queue, and joins the match that it gives. Ending ctx leaves the queue.
func (l *Lobby) FindMatch(ctx context.Context, queue string) (*Match, error) {
	return l.FindMatchWith(ctx, queue, Party{})
}

// FindMatchWith is FindMatch for a member of a party, which queues once all have called it.
func (l *Lobby) FindMatchWith(ctx context.Context, queue string, party Party) (*Match, error) {
	request := &rallyv1.FindMatchRequest{
		Queue: queue, Key: rand.Text(), Attributes: l.options.Attributes, Latencies: l.options.Latencies,
		PartySize: int32(party.Size), Party: party.Code,
	}
	var last *rallyv1.FindMatchResponse
	err := l.persist(ctx, func(ctx context.Context, node rallyv1connect.LobbyServiceClient, player Player) (heard bool, err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		silent := time.AfterFunc(attemptTimeout, cancel)
		defer silent.Stop()
		stream, err := node.FindMatch(ctx, as(player, request))
		if err != nil {
			return false, err
		}
		defer stream.Close()
		for stream.Receive() {
			silent.Reset(silence)
			news := stream.Msg()
			if party.Changed != nil && news.GetParty() != "" && (last == nil || news.GetMissing() != last.GetMissing()) {
				party.Changed(news.GetParty(), int(news.GetMissing()))
			}
			// A founder who comes back joins its own party.
			heard, last, request.Party = true, news, news.GetParty()
			if news.GetToken() != "" {
				return true, nil
			}
		}
		return heard, cmp.Or[error](stream.Err(), connect.NewError(connect.CodeUnavailable, errors.New("the search broke off")))
	})
	if err != nil {
		return nil, err
	}
	return l.join(ctx, last.GetToken(), "")
}
