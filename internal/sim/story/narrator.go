package story

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/inspect"
	"github.com/rally/rally/internal/sim/replay"
	"github.com/rally/rally/internal/sim/schema"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const (
	move     = rallyv1.HappeningKind_HAPPENING_KIND_MOVE
	seated   = rallyv1.HappeningKind_HAPPENING_KIND_SEAT
	join     = rallyv1.HappeningKind_HAPPENING_KIND_JOIN
	drop     = rallyv1.HappeningKind_HAPPENING_KIND_DROP
	comeback = rallyv1.HappeningKind_HAPPENING_KIND_RETURN
	leave    = rallyv1.HappeningKind_HAPPENING_KIND_LEAVE
	input    = rallyv1.HappeningKind_HAPPENING_KIND_INPUT
	command  = rallyv1.HappeningKind_HAPPENING_KIND_COMMAND
	reply    = rallyv1.HappeningKind_HAPPENING_KIND_REPLY
	event    = rallyv1.HappeningKind_HAPPENING_KIND_EVENT
	call     = rallyv1.HappeningKind_HAPPENING_KIND_CALL
	answer   = rallyv1.HappeningKind_HAPPENING_KIND_ANSWER
	log      = rallyv1.HappeningKind_HAPPENING_KIND_LOG
	panicked = rallyv1.HappeningKind_HAPPENING_KIND_PANIC
	label    = rallyv1.HappeningKind_HAPPENING_KIND_LABEL
	report   = rallyv1.HappeningKind_HAPPENING_KIND_REPORT
	round    = rallyv1.HappeningKind_HAPPENING_KIND_ROUND
	end      = rallyv1.HappeningKind_HAPPENING_KIND_END
	gap      = rallyv1.HappeningKind_HAPPENING_KIND_GAP

	// maxAwaited bounds the requests whose replies can be decoded. A game need never answer.
	maxAwaited = 1 << 16
)

type happening = rallyv1.Happening

// narrator follows the seats and the open calls, as far as telling needs.
type narrator struct {
	filter Filter
	told   []*happening

	tick, timeline uint64
	begun          bool
	// epoch is set from an owner's mark until its first tick or checkpoint.
	epoch uint64
	types *schema.Schema
	seats map[uint32]*seat
	// byGrant has those who have left too, for a reply that comes late.
	byGrant map[uint64]string
	calls   map[uint64]*logv1.Call
	awaited map[uint64]*schema.Field
}

type seat struct {
	*logv1.Grant
	joined, connected bool
	commands          uint64
	input             []byte
}

func newNarrator(filter Filter) *narrator {
	return &narrator{
		filter: filter, types: new(schema.Schema),
		seats: map[uint32]*seat{}, byGrant: map[uint64]string{}, calls: map[uint64]*logv1.Call{}, awaited: map[uint64]*schema.Field{},
	}
}

// take returns what the filter passes of one part. The slice lasts until the next call.
func (n *narrator) take(part replay.Part) []*happening {
	n.told = n.told[:0]
	switch {
	case part.Epoch != 0:
		n.epoch, n.types = part.Epoch, new(schema.Schema)
	case part.Schema != nil:
		n.types = part.Schema
	case part.Checkpoint != nil:
		n.takeCheckpoint(part.Checkpoint)
	case part.Entry != nil:
		n.tellMove("")
		n.tick = part.Entry.Tick
		n.takeArrivals(part.Entry)
		n.takeOutcome(part.Entry)
	default:
		n.tell(&happening{Kind: gap, Text: part.Damage, Trouble: true})
	}
	return n.told
}

func (n *narrator) wants(kind Kind) bool {
	return n.filter.wants(kind) && (n.tick >= n.filter.From || kind == gap)
}

func (n *narrator) tell(h *happening) {
	h.Tick, h.Text, h.Name = n.tick, strings.ToValidUTF8(h.Text, "?"), strings.ToValidUTF8(h.Name, "?")
	if n.wants(h.Kind) && n.filter.concerns(h) {
		n.told = append(n.told, h)
	}
}

func (n *narrator) tellMove(detail string) {
	if n.epoch != 0 {
		n.tell(&happening{Kind: move, Name: fmt.Sprint("epoch ", n.epoch), Text: detail})
	}
	n.epoch = 0
}

func (n *narrator) takeCheckpoint(c *logv1.Checkpoint) {
	if c.Tick > n.tick {
		n.tell(&happening{Kind: gap, Text: fmt.Sprintf("ticks %d to %d were not recorded", n.tick+1, c.Tick), Trouble: true})
	}
	n.tick = c.Tick
	detail := fmt.Sprintf("%s, version %d", c.Start.GetGame(), c.Version)
	if n.begun && c.Timeline > n.timeline {
		detail += ", gone back to a stored checkpoint"
	}
	n.tellMove(detail)
	former := n.seats
	n.begun, n.timeline, n.seats = true, c.Timeline, map[uint32]*seat{}
	for _, stored := range c.Seats {
		known := former[stored.Grant.GetSeat()]
		if known == nil || known.Grant.Grant != stored.Grant.GetGrant() {
			known = n.grant(cmp.Or(stored.Grant, new(logv1.Grant)))
		}
		known.joined, known.connected, known.commands = stored.Session != 0, stored.Connected, stored.CommandPosition
		n.seats[known.Seat] = known
	}
	for _, open := range c.Calls {
		n.calls[open.Id] = open
	}
}

func (n *narrator) grant(grant *logv1.Grant) *seat {
	n.seats[grant.Seat], n.byGrant[uint64(grant.Grant)] = &seat{Grant: grant}, grant.PlayerId
	n.tell(&happening{Kind: seated, PlayerIds: []string{grant.PlayerId}, Text: fmt.Sprintf("seat %d, team %d", grant.Seat, grant.Team), Value: inspect.JSON([]byte(grant.Data))})
	return n.seats[grant.Seat]
}

func (n *narrator) tellOf(s *seat, h *happening) {
	h.PlayerIds = []string{s.PlayerId}
	n.tell(h)
}

func (n *narrator) changeSeat(change *logv1.SeatChange) {
	for _, grant := range change.GetAdd().GetSeats() {
		n.grant(grant)
	}
	switch change := change.Change.(type) {
	case *logv1.SeatChange_Attach:
		if s := n.seats[change.Attach.GetSeat()]; s != nil {
			if !s.joined {
				n.tellOf(s, &happening{Kind: join})
			} else if !s.connected {
				n.tellOf(s, &happening{Kind: comeback})
			}
			s.joined, s.connected, s.commands = true, true, max(s.commands, change.Attach.GetProgress().GetCommandPosition())
		}
	case *logv1.SeatChange_Drop:
		if s := n.seats[change.Drop]; s != nil && s.connected {
			s.connected = false
			n.tellOf(s, &happening{Kind: drop})
		}
	case *logv1.SeatChange_Vacate:
		n.vacate(change.Vacate.GetSeat(), game.LeaveCause(change.Vacate.GetCause()))
	}
}

func (n *narrator) vacate(number uint32, cause game.LeaveCause) {
	if s := n.seats[number]; s != nil {
		left := &happening{Kind: leave, Name: cause.String()}
		if !s.joined {
			left.Text = "never joined"
		}
		n.tellOf(s, left)
		delete(n.seats, number)
	}
}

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
	if given.Refused {
		h.Text = string(given.Payload)
	} else if kind == nil {
		h.Value = inspect.Bytes(given.Payload)
	} else {
		_, h.Value = inspect.Message([]*schema.Field{kind.Reply}, given.Payload)
	}
	n.tell(h)
}
