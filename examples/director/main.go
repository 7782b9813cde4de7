// Director is a matchmaker outside Rally, in the fewest lines that are still safe to retry.
//
//	RALLY_API_KEY=... go run ./examples/director -api http://127.0.0.1:7400 -game arena -size 4
//
// Each line of its input is a party: player ids with spaces between. It seats the party in a match
// that has room, or else in a new one, and prints the tokens. It also prints each result.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/api"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

func main() {
	url := flag.String("api", "http://127.0.0.1:7400", "the control API of any node")
	game := flag.String("game", "arena", "the game")
	size := flag.Int("size", 4, "the seats of a match")
	flag.Parse()
	d := newDirector(*url, os.Getenv("RALLY_API_KEY"), *game, *size, os.Stdout)
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if err := d.seat(context.Background(), strings.Fields(lines.Text())); err != nil {
				log.Print(err)
			}
		}
	}()
	log.Fatal(d.followResults(context.Background()))
}

type director struct {
	matches rallyv1connect.MatchServiceClient
	game    string
	size    int32
	out     io.Writer
}

func newDirector(url, key, game string, size int, out io.Writer) *director {
	return &director{api.New(url, key).Matches, game, int32(size), out}
}

// seat backfills a running match if one takes the whole party, and otherwise creates one.
func (d *director) seat(ctx context.Context, party []string) error {
	if len(party) == 0 {
		return nil
	}
	var seats []*rallyv1.SeatRequest
	for _, player := range party {
		seats = append(seats, &rallyv1.SeatRequest{PlayerId: player})
	}
	open, err := retry(ctx, d.matches.ListMatches, &rallyv1.ListMatchesRequest{Game: d.game, MinOpenSeats: int32(len(party))})
	if err != nil {
		return err
	}
	key := rand.Text()
	for _, match := range open.GetMatches() {
		added, err := retry(ctx, d.matches.AddSeats, &rallyv1.AddSeatsRequest{Key: key, MatchId: match.GetId(), Seats: seats})
		if code := connect.CodeOf(err); code == connect.CodeResourceExhausted || code == connect.CodeFailedPrecondition {
			continue // It has filled up or ended since it was listed.
		}
		d.handOut(match.GetId(), added.GetSeats())
		return err
	}
	created, err := retry(ctx, d.matches.CreateMatch, &rallyv1.CreateMatchRequest{Key: key, Game: d.game, Seats: seats, MaxSeats: d.size})
	d.handOut(created.GetMatch().GetId(), created.GetSeats())
	return err
}

// handOut is where a real service would send each token to its player alone.
func (d *director) handOut(matchID string, seats []*rallyv1.SeatToken) {
	for _, seat := range seats {
		fmt.Fprintln(d.out, "seat", matchID, seat.GetPlayerId(), seat.GetToken())
	}
}

// followResults prints every result. A real service would store the cursor with what it did about
// them, and skip a result whose id it has seen.
func (d *director) followResults(ctx context.Context) error {
	for cursor := ""; ; time.Sleep(time.Second) {
		stream, err := d.matches.WatchResults(ctx, connect.NewRequest(&rallyv1.WatchResultsRequest{After: cursor}))
		if err == nil {
			for stream.Receive() {
				for _, result := range stream.Msg().GetResults() {
					fmt.Fprintln(d.out, "result", result.GetMatchId(), result.GetReason(), result.GetData().AsMap())
				}
				cursor = stream.Msg().GetCursor()
			}
			err = errors.Join(stream.Err(), stream.Close())
		}
		// A refusal stands. A broken connection or a stopping node is worth another try.
		if ctx.Err() != nil || (connect.IsWireError(err) && connect.CodeOf(err) != connect.CodeUnavailable) {
			return err
		}
		log.Printf("reading results again from %q: %v", cursor, err)
	}
}

// retry repeats a call whose outcome is unknown. The request's key makes that safe.
func retry[Request, Reply any](ctx context.Context, call func(context.Context, *connect.Request[Request]) (*connect.Response[Reply], error), request *Request) (*Reply, error) {
	for attempt := 1; ; attempt++ {
		reply, err := call(ctx, connect.NewRequest(request))
		if err == nil {
			return reply.Msg, nil
		}
		if connect.CodeOf(err) != connect.CodeUnavailable || attempt == 5 {
			return nil, err
		}
		time.Sleep(time.Duration(attempt) * 200 * time.Millisecond)
	}
}
