package owner

import (
	"context"
	"log/slog"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// reporter is the telemetry of a part that has more to tell than counts.
type reporter struct {
	metrics *telemetry.Metrics
	game    *telemetry.GameMetrics
	logger  *slog.Logger
	trace   func(name string, attrs ...telemetry.Attr)
}

// notes passes on what the game logged and counted in a tick that has committed.
func (r *reporter) notes(tick uint64, notes *logv1.Notes) {
	for _, line := range notes.Lines {
		fields := make([]slog.Attr, len(line.Fields))
		for i, field := range line.Fields {
			fields[i] = slog.String(field.Key, field.Value)
		}
		// In a group, no field can pass for the match's or the trace's.
		r.logger.LogAttrs(context.Background(), slog.Level(line.Level), line.Message, slog.Uint64("tick", tick), slog.GroupAttrs("fields", fields...))
	}
	for _, count := range notes.Counts {
		r.game.Counts.Add(count.Name, count.Amount)
	}
	r.game.NotesDropped.Add(int(notes.Dropped))
}

func (r *reporter) dropped(tick uint64, who *logv1.Grant) {
	r.trace("player.drop", telemetry.Player(who.PlayerId), telemetry.Int("seat", who.Seat), telemetry.Int("tick", tick))
}

func (r *reporter) left(tick uint64, who *logv1.Grant, cause game.LeaveCause) {
	r.game.Leaves.Inc(cause.String())
	r.trace("player.leave", telemetry.Player(who.PlayerId), telemetry.Int("seat", who.Seat), telemetry.Int("tick", tick), telemetry.String("cause", cause.String()))
}

var (
	dropInputLate      = telemetry.NewDropReason("input_too_late")
	dropInputEarly     = telemetry.NewDropReason("input_too_early")
	dropInputInvalid   = telemetry.NewDropReason("input_invalid")
	dropInputRound     = telemetry.NewDropReason("input_wrong_round")
	dropCommandWindow  = telemetry.NewDropReason("command_outside_window")
	dropCommandKind    = telemetry.NewDropReason("command_unusable")
	dropCommandInvalid = telemetry.NewDropReason("command_invalid")
	dropOutboxOverflow = telemetry.NewDropReason("outbox_overflow")
)
