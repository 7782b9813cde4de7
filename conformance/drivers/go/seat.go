package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/rally/rally/client"
	"github.com/rally/rally/conformance/internal/games"
)

// seat is a client that has joined.
type seat struct {
	name, game string
	client     *client.Client

	mu       sync.Mutex
	snapshot client.Snapshot
	lockstep *client.Lockstep
}

func (s *seat) obey(verb string, words []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var declined error
	switch verb {
	case "send":
		_, declined = s.client.Send(fromHex(words[0]))
	case "input":
		declined = s.client.SetInput(fromHex(words[0]))
	case "steer":
		declined = s.client.SetInput(games.Sticks.Encode(games.Stick{X: number(words[0]), Y: number(words[1])}))
	case "request":
		go func() {
			reply, err := s.client.Request(context.Background(), fromHex(words[1]))
			s.reply(words[0], err, toHex(reply))
		}()
	case "order":
		go func() {
			receipt, err := client.Ask(context.Background(), s.client, games.Orders, games.Order{Count: number(words[1]), Text: string(fromHex(words[2]))})
			s.reply(words[0], err, receipt.Count, toHex(receipt.Text))
		}()
	case "look":
		write(s.name, s.view()...)
	case "stats":
		stats := s.client.Stats()
		write(s.name, "stats", s.client.Info().Epoch, stats.InputsSent, stats.HashMismatches)
	case "spoil":
		s.tally().Mix(1)
		write(s.name, "spoiled")
	case "leave":
		go s.client.Leave(context.Background()) //nolint:errcheck // The last update tells the same.
	case "close":
		s.client.Close()
	default:
		log.Panicf("%q is not in the line protocol", verb)
	}
	if declined != nil {
		write(s.name, "declined", declined)
	}
}

func (s *seat) reply(id string, err error, answer ...any) {
	if refused, is := errors.AsType[*client.RefusedError](err); is {
		write(s.name, "reply", id, "refused", toHex(refused.Reason))
	} else if err != nil {
		write(s.name, "reply", id, errorName(err))
	} else {
		write(s.name, append([]any{"reply", id, "ok"}, answer...)...)
	}
}

func (s *seat) view() []any {
	words := []any{"view"}
	if s.game == games.Parts.Name {
		for id, part := range games.PartEntities.In(s.snapshot.All()) {
			words = append(words, fmt.Sprintf("%d:%s", id, part))
		}
		return words
	}
	for id, data := range s.snapshot.All() {
		words = append(words, fmt.Sprintf("%d:%s", id, toHex(data)))
	}
	return words
}

func (s *seat) tally() *games.TallyState { return s.lockstep.State().(*games.TallyState) }

func (s *seat) report(update client.Update) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.lockstep.Tick()
	if err := s.lockstep.Apply(update); err != nil {
		return err
	}
	switch update := update.(type) {
	case client.Status:
		s.reportStatus(update)
	case client.Event:
		if s.game != games.Parts.Name {
			write(s.name, "event", toHex(update.Payload))
		} else if note, is := games.Notes.From(update.Payload); is {
			write(s.name, "note", note.Count, toHex(note.Text))
		}
	case client.Resync:
		write(s.name, "resync")
	case client.Round:
		write(s.name, "round", update.Number)
	case *client.Snapshot:
		s.snapshot = *update
	case client.Checkpoint:
		write(s.name, "checkpoint", update.Tick, s.tally().Sum())
	case client.Frame:
		if s.lockstep.Tick() != before {
			write(s.name, "frame", update.Tick, s.tally().Sum())
		}
	}
	return nil
}

func (s *seat) reportStatus(status client.Status) {
	switch {
	case status.State == client.Failed:
		write(s.name, "failed", errorName(status.Err), cmp.Or(status.EndReason, "-"))
	case status.State == client.Closed && status.EndReason != "":
		write(s.name, "ended", status.EndReason, toHex(status.Result))
	case status.State != client.Connecting:
		write(s.name, status.State)
	}
}
