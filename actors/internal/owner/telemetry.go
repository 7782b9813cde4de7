package owner

import (
	"log/slog"

	"github.com/rally/rally/internal/telemetry"
)

// reporter is the telemetry of a part that has more to tell than counts.
type reporter struct {
	metrics *telemetry.Metrics
	logger  *slog.Logger
	trace   func(name string, attrs ...telemetry.Attr)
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
