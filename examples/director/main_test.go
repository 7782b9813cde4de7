package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally"
	"github.com/rally/rally/client"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// lines takes what the director prints, as words.
type lines chan []string

func (l lines) Write(line []byte) (int, error) {
	l <- strings.Fields(string(line))
	return len(line), nil
}

func TestTheDirectorCreatesBackfillsAndReadsResults(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	node, err := rally.Start(ctx, rally.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()
	out := make(lines, 16)
	d := newDirector(node.API(), node.APIKey(), "probe", 3, out)

	matchOf, tokenOf := map[string]string{}, map[string]string{}
	for _, party := range [][]string{{"ann", "bob"}, {"cat", "dan"}, {"eve"}} {
		if err := d.seat(ctx, party); err != nil {
			t.Fatal(err)
		}
		for range party {
			line := <-out
			matchOf[line[2]], tokenOf[line[2]] = line[1], line[3]
		}
	}
	if matchOf["eve"] != matchOf["ann"] || matchOf["cat"] == matchOf["ann"] || matchOf["dan"] != matchOf["cat"] {
		t.Fatalf("the matches are %v", matchOf)
	}
	eve, err := client.Join(ctx, tokenOf["eve"])
	if err != nil {
		t.Fatal(err)
	}
	defer eve.Close()

	stopped := make(chan error, 1)
	go func() { stopped <- d.followResults(ctx) }()
	if _, err := retry(ctx, d.matches.EndMatch, &rallyv1.EndMatchRequest{MatchId: matchOf["eve"]}); err != nil {
		t.Fatal(err)
	}
	select {
	case line := <-out:
		if line[0] != "result" || line[1] != matchOf["eve"] || line[2] != "END_REASON_ENDED_BY_API" {
			t.Errorf("it printed %q", line)
		}
	case err := <-stopped:
		t.Fatal(err)
	}
}
