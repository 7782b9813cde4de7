//go:build unix

package e2e

import (
	"context"
	"crypto/rand"
	"net/http"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// solo is a probe match with one player, ada, in it.
type solo struct {
	t         *testing.T
	ctx       context.Context
	http      *http.Client
	id, token string
	player    *client.Client
}

func startSolo(t *testing.T, web *http.Client, api, traceparent string, options ...client.Option) *solo {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	request := connect.NewRequest(&rallyv1.CreateMatchRequest{Game: "probe", Seats: []*rallyv1.SeatRequest{{PlayerId: "ada"}}})
	request.Header().Set("traceparent", traceparent)
	created, err := rallyv1connect.NewMatchServiceClient(web, api).CreateMatch(ctx, request)
	if err != nil {
		t.Fatal(err)
	}
	s := &solo{t: t, ctx: ctx, http: web, id: created.Msg.GetMatch().GetId(), token: created.Msg.GetSeats()[0].GetToken()}
	if s.player, err = client.Join(ctx, s.token, options...); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.player.Close() })
	s.echo()
	return s
}

// echo returns once a command has been to the game and back.
func (s *solo) echo() {
	s.t.Helper()
	command := rand.Text()
	if _, err := s.player.Send([]byte(command)); err != nil {
		s.t.Fatal(err)
	}
	for {
		update, err := s.player.Next(s.ctx)
		if err != nil {
			s.t.Fatalf("waiting for an echo: %v", err)
		}
		if event, ok := update.(client.Event); ok && string(event.Payload) == command {
			return
		}
	}
}

// protected waits until the match has a standby.
func (s *solo) protected(api string) (match *rallyv1.Match) {
	s.t.Helper()
	testcluster.Eventually(s.t, "a standby", func() bool {
		got, err := rallyv1connect.NewMatchServiceClient(s.http, api).GetMatch(s.ctx, connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: s.id}))
		if err == nil {
			match = got.Msg.GetMatch()
		}
		return match.GetStandby() != ""
	})
	return match
}

func (s *solo) end(api string) {
	s.t.Helper()
	if _, err := rallyv1connect.NewMatchServiceClient(s.http, api).EndMatch(s.ctx, connect.NewRequest(&rallyv1.EndMatchRequest{MatchId: s.id})); err != nil {
		s.t.Fatal(err)
	}
}
