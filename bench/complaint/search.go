//go:build unix

package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"connectrpc.com/connect"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const (
	seats = 4
	// matchesEach is how many matches a player has had.
	matchesEach = 20
)

func playerID(party, seat int) string { return fmt.Sprintf("party-%09d-%d", party, seat) }

func measureSearches(t testcluster.T, results int) {
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1})
	parties := max(results/matchesEach, 1)
	copyResult(t, cluster, playOnce(t, cluster, parties), results-2, parties)
	// The last result is a real one, which tells readers how far there is to read.
	playOnce(t, cluster, parties)

	search := func(party int) (int, error) {
		request := &rallyv1.ListMatchesRequest{PlayerId: playerID(party, party%seats), IncludeEnded: true}
		reply, err := matchesOf(cluster).ListMatches(context.Background(), connect.NewRequest(request))
		if err != nil {
			return 0, err
		}
		return len(reply.Msg.GetMatches()), nil
	}
	// Only the node that sweeps old results has read them all before it is first asked.
	cluster.Add(testcluster.NodeOptions{})
	cluster.Nodes = append(cluster.Nodes[1:], cluster.Nodes[0])
	began := time.Now()
	testcluster.Eventually(t, "the first search", func() bool { _, err := search(0); return err == nil })
	fmt.Printf("A new node's first search among %d results: %v\n", results, time.Since(began).Round(time.Millisecond))
	fmt.Printf("A search for a player with %d of them: %s\n", matchesEach, timed(200, 100*time.Millisecond, func(i int) {
		if found, err := search(i * 37 % parties); err != nil || found < min(matchesEach, results)-2 {
			t.Fatalf("a search found %d matches: %v", found, err)
		}
	}))
}

func playOnce(t testcluster.T, cluster *testcluster.Cluster, party int) (id string) {
	request := &rallyv1.CreateMatchRequest{Game: "probe"}
	for seat := range seats {
		request.Seats = append(request.Seats, &rallyv1.SeatRequest{PlayerId: playerID(party, seat)})
	}
	testcluster.Eventually(t, "room for a match", func() bool {
		created, err := matchesOf(cluster).CreateMatch(context.Background(), connect.NewRequest(request))
		if err == nil {
			id = created.Msg.GetMatch().GetId()
		}
		return err == nil
	})
	_, err := matchesOf(cluster).EndMatch(context.Background(), connect.NewRequest(&rallyv1.EndMatchRequest{MatchId: id}))
	must(t, err)
	return id
}

// copyResult stores copies of the last party's result under other ids and players, far faster than a node would play them.
func copyResult(t testcluster.T, cluster *testcluster.Cluster, id string, count, parties int) {
	const prefix = "/rally/results/"
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{cluster.Etcd.Endpoint()}, Logger: zap.NewNop()})
	must(t, err)
	defer etcd.Close()
	original, err := etcd.Get(context.Background(), prefix+id)
	must(t, err)
	var writes []clientv3.Op
	for i := range count {
		other := fmt.Sprintf("%0*d", len(id), i)
		changes := []string{id, other}
		for seat := range seats {
			changes = append(changes, playerID(parties, seat), playerID(i%parties, seat))
		}
		writes = append(writes, clientv3.OpPut(prefix+other, strings.NewReplacer(changes...).Replace(string(original.Kvs[0].Value))))
		if len(writes) == store.MaxOps || i == count-1 {
			_, err := etcd.Txn(context.Background()).Then(writes...).Commit()
			must(t, err)
			writes = nil
		}
	}
}
