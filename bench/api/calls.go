//go:build unix

package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func clientsOf(cluster *testcluster.Cluster) (clients []*apiclient.Client) {
	for _, url := range cluster.APIs() {
		clients = append(clients, apiclient.New(url, testcluster.APIKey))
	}
	return clients
}

// measureCreates makes keyed calls on a fixed schedule, and times each from when it was due.
func measureCreates(cluster *testcluster.Cluster, rate int, duration, life time.Duration) {
	ctx, clients := context.Background(), clientsOf(cluster)
	var mu sync.Mutex
	var calls sync.WaitGroup
	var samples []time.Duration
	failures := map[connect.Code]int{}
	began := time.Now()
	for i := range int(duration.Seconds() * float64(rate)) {
		due := began.Add(time.Duration(i) * time.Second / time.Duration(rate))
		time.Sleep(time.Until(due))
		calls.Go(func() {
			request := &rallyv1.CreateMatchRequest{Key: fmt.Sprint(i), Game: "probe", MaxSeats: 4}
			for seat := range 4 {
				request.Seats = append(request.Seats, &rallyv1.SeatRequest{PlayerId: fmt.Sprint(i, "-", seat)})
			}
			matches := clients[i%len(clients)].Matches
			created, err := matches.CreateMatch(ctx, connect.NewRequest(request))
			took := time.Since(due)
			if err == nil {
				time.Sleep(life)
				_, err = matches.EndMatch(ctx, connect.NewRequest(&rallyv1.EndMatchRequest{MatchId: created.Msg.GetMatch().GetId()}))
			}
			mu.Lock()
			defer mu.Unlock()
			samples = append(samples, took)
			if err != nil {
				failures[connect.CodeOf(err)]++
			}
		})
	}
	calls.Wait()
	fmt.Printf("CreateMatch, %d a second, each ended after %v: %d calls, failures %v, %s (p99 under 100ms: %s)\n", rate, life,
		len(samples), failures, spread(samples), verdict(len(failures) == 0 && quantile(samples, 0.99) < 100*time.Millisecond))
}

// measureTickets times a pair from sending the second ticket until WatchTicket has its token.
func measureTickets(t testcluster.T, cluster *testcluster.Cluster, pairs int) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute+time.Duration(pairs)*time.Second)
	defer cancel()
	clients := clientsOf(cluster)
	must := func(err error) {
		if err != nil {
			t.Fatalf("tickets: %v", err)
		}
	}
	var samples []time.Duration
	for i := range pairs {
		var began time.Time
		var api *apiclient.Client
		var ticket *rallyv1.Ticket
		for side := range 2 {
			began, api = time.Now(), clients[(i+side)%len(clients)]
			created, err := api.Tickets.CreateTicket(ctx, connect.NewRequest(&rallyv1.CreateTicketRequest{
				Queue: "duel", Players: []*rallyv1.TicketPlayer{{PlayerId: fmt.Sprint("ticket-", i, "-", side)}},
			}))
			must(err)
			ticket = created.Msg.GetTicket()
		}
		stream, err := api.Tickets.WatchTicket(ctx, connect.NewRequest(&rallyv1.WatchTicketRequest{TicketId: ticket.GetId()}))
		must(err)
		for stream.Receive() {
			ticket = stream.Msg().GetTicket()
		}
		samples = append(samples, time.Since(began))
		must(stream.Err())
		must(stream.Close())
		_, err = api.Matches.EndMatch(ctx, connect.NewRequest(&rallyv1.EndMatchRequest{MatchId: ticket.GetMatchId()}))
		must(err)
	}
	fmt.Printf("two tickets to a token: %d pairs, %s (within 250ms: %s)\n", pairs, spread(samples), verdict(quantile(samples, 1) <= 250*time.Millisecond))
}
