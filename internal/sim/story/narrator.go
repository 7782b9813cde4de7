package story

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rally/rally/game"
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
	// begun is set by the first checkpoint, and met by a seat of the filter's player.
	begun, met bool
	// owner is set from an owner's mark until its first tick or checkpoint.
	owner string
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
		n.owner, n.types = fmt.Sprint("epoch ", part.Epoch), new(schema.Schema)
		if part.Node != "" {
			n.owner += " on " + part.Node
		}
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
	if n.owner != "" {
		n.tell(&happening{Kind: move, Name: n.owner, Text: detail})
	}
	n.owner = ""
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
	n.met = n.met || grant.PlayerId == n.filter.PlayerID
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
