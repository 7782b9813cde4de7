package export

import (
	"context"
	"io"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"golang.org/x/time/rate"

	"github.com/rally/rally/internal/telemetry"
)

// Logger writes lines in the format "text" or "json".
func Logger(w io.Writer, format string, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// WithTraceIDs adds to each record the trace and span in its context, or else those of the match that
// it names. traceOf gives a match's traceparent, if it is known.
func WithTraceIDs(log *slog.Logger, traceOf func(matchID string) string) *slog.Logger {
	return slog.New(traceIDs{log.Handler(), traceOf})
}

type traceIDs struct {
	slog.Handler
	traceOf func(matchID string) string
}

func (h traceIDs) Handle(ctx context.Context, record slog.Record) error {
	ids := telemetry.LogAttrs(ctx)
	for attr := range record.Attrs {
		if attr.Key == "match" && ids == nil {
			ids = telemetry.LogAttrs(telemetry.Under(ctx, h.traceOf(attr.Value.String())))
		}
	}
	record = record.Clone()
	record.AddAttrs(ids...)
	return h.Handler.Handle(ctx, record)
}

func (h traceIDs) WithAttrs(attrs []slog.Attr) slog.Handler {
	return traceIDs{h.Handler.WithAttrs(attrs), h.traceOf}
}

func (h traceIDs) WithGroup(name string) slog.Handler {
	return traceIDs{h.Handler.WithGroup(name), h.traceOf}
}

// LogErrors reports failed exports, once a minute at most. It sets the SDK's handler for the whole
// process, so it is for a program's main function.
func LogErrors(log *slog.Logger) {
	rarely := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		rarely.Do(func() { log.Warn("telemetry is not getting out", "error", err) })
	}))
}
