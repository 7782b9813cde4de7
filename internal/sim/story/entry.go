package story

import (
	"bytes"
	"cmp"
	"log/slog"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/inspect"
	"github.com/rally/rally/internal/sim/schema"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const rejected = "the game never saw it"

// takeArrivals tells what went into a tick.
func (n *narrator) takeArrivals(entry *logv1.Entry) {
	for _, change := range entry.SeatChanges {
		n.changeSeat(change)
	}
	if entry.Panic != "" {
		n.tell(&happening{Kind: panicked, Text: entry.Panic, Trouble: true})
	}
	for _, in := range entry.Inputs {
		if s := n.seats[in.Seat]; s != nil && n.wants(input) && !bytes.Equal(s.input, in.Payload) {
			s.input = in.Payload
			n.tellOf(s, &happening{Kind: input, Value: inspect.Packed(n.types.Input, in.Payload)})
		}
	}
	for _, in := range entry.FailedInputs {
		if s := n.seats[in.Seat]; s != nil {
			n.tellOf(s, &happening{Kind: panicked, Text: "on this input", Value: inspect.Packed(n.types.Input, in.Payload), Trouble: true})
		}
	}
	for _, sent := range entry.Commands {
		if s := n.seats[sent.Seat]; s != nil {
			n.takeCommand(s, sent)
		}
	}
	for _, given := range entry.Answers {
		n.takeAnswer(given)
	}
}

func (n *narrator) takeCommand(s *seat, sent *logv1.Command) {
	s.commands++
	if sent.Skipped {
		return
	}
	id := sim.CommandID(s.Grant, s.commands)
	if kind, _ := schema.MessageType(n.types.Commands, sent.Payload); kind != nil && kind.Reply != nil && len(n.awaited) < maxAwaited {
		n.awaited[id] = kind
	}
	if n.wants(command) {
		kind, value := inspect.Message(n.types.Commands, sent.Payload)
		h := &happening{Kind: command, Name: inspect.NameOf(kind), Value: value, Link: id, Trouble: sent.Rejected}
		if sent.Rejected {
			h.Text = rejected
		}
		n.tellOf(s, h)
	}
}

func (n *narrator) takeAnswer(given *logv1.Answer) {
	asked := n.calls[given.Call]
	delete(n.calls, given.Call)
	h := &happening{Kind: answer, Name: asked.GetService(), Text: given.Failure, Link: given.Call, Trouble: given.Failure != ""}
	if len(given.Payload) > 0 {
		h.Value = payload(given.Payload)
	}
	// An answer concerns whom its call did.
	if n.filter.PlayerID != "" && n.filter.concerns(&happening{Kind: call, Value: payload(asked.GetPayload())}) {
		h.PlayerIds = []string{n.filter.PlayerID}
	}
	n.tell(h)
}

// payload is for the bytes of a call, which have no schema and are often JSON.
func payload(data []byte) *structpb.Value { return cmp.Or(inspect.JSON(data), inspect.Bytes(data)) }

// takeOutcome tells what came out of a tick.
func (n *narrator) takeOutcome(entry *logv1.Entry) {
	outcome := entry.Outcome
	for _, line := range entry.Notes.GetLines() {
		n.takeLine(line)
	}
	for _, sent := range outcome.GetEvents() {
		n.takeEvent(sent)
	}
	for _, given := range outcome.GetReplies() {
		n.takeReply(given)
	}
	for _, made := range outcome.GetCalls() {
		n.calls[made.Id] = made
		n.tell(&happening{Kind: call, Name: made.Service, Value: payload(made.Payload), Link: made.Id})
	}
	for _, set := range outcome.GetLabels() {
		n.tell(&happening{Kind: label, Name: set.Key, Text: set.Value})
	}
	for _, made := range outcome.GetReports() {
		n.tell(&happening{Kind: report, Value: inspect.JSON(made.Data)})
	}
	for _, number := range outcome.GetRemoved() {
		n.vacate(number, game.Removed)
	}
	if outcome.GetNextRound() {
		n.tell(&happening{Kind: round})
	}
	if ending := cmp.Or(entry.Ending, outcome.GetEnding()); ending != nil {
		n.tell(&happening{
			Kind: end, Name: sim.ReasonName(ending.Reason), Text: ending.Detail, Value: inspect.JSON(ending.Data),
			Trouble: ending.Reason == logv1.Reason_REASON_GAME_ERROR,
		})
	}
}

func (n *narrator) takeLine(line *logv1.Line) {
	level := slog.Level(line.Level)
	h, fields := &happening{Kind: log, Name: strings.ToLower(level.String()), Text: line.Message, Trouble: level >= slog.LevelWarn}, map[string]schema.Value{}
	for _, field := range line.Fields {
		fields[field.Key] = field.Value
		if field.Key == "player" {
			h.PlayerIds = append(h.PlayerIds, strings.ToValidUTF8(field.Value, "?"))
		}
	}
	if len(fields) > 0 {
		h.Value = inspect.Value(fields)
	}
	n.tell(h)
}

func (n *narrator) takeEvent(sent *logv1.Event) {
	if !n.wants(event) {
		return
	}
	kind, value := inspect.Message(n.types.Events, sent.Payload)
	h, everyone := &happening{Kind: event, Name: inspect.NameOf(kind), Value: value}, sent.Spectators
	for number := range uint32(game.MaxSeats) {
		switch s := n.seats[number]; {
		case s == nil || !s.joined:
		case [2]uint64{sent.SeatsLow, sent.SeatsHigh}[number/64]>>(number%64)&1 != 0:
			h.PlayerIds = append(h.PlayerIds, s.PlayerId)
		default:
			everyone = false
		}
	}
	if everyone {
		h.PlayerIds = nil
	} else if h.PlayerIds == nil {
		h.Text = "for no player"
	}
	n.tell(h)
}

func (n *narrator) takeReply(given *logv1.Reply) {
	kind := n.awaited[given.Command]
	delete(n.awaited, given.Command)
	h := &happening{Kind: reply, Name: inspect.NameOf(kind), Link: given.Command, Trouble: given.Refused}
	if player, known := n.byGrant[sim.GrantOf(given.Command)]; known {
		h.PlayerIds = []string{player}
	}
	switch {
	case given.Refused:
		h.Text = string(given.Payload)
	case kind == nil:
		h.Value = inspect.Bytes(given.Payload)
	default:
		_, h.Value = inspect.Message([]*schema.Field{kind.Reply}, given.Payload)
	}
	n.tell(h)
}
