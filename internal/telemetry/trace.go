package telemetry

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// Attr is an attribute of a span.
type Attr = attribute.KeyValue

// Match names the match that a span is about.
func Match(id string) Attr { return attribute.String("rally.match", id) }

// Player names the player that a span is about.
func Player(id string) Attr { return attribute.String("rally.player", id) }

// Epoch is the match's epoch.
func Epoch(epoch uint64) Attr { return Int("epoch", epoch) }

// String is any other text attribute. Its key gains the prefix "rally.".
func String(key, value string) Attr { return attribute.String("rally."+key, value) }

// Int is any other integer attribute. Its key gains the prefix "rally.".
func Int[N ~int | ~int32 | ~int64 | ~uint32 | ~uint64](key string, value N) Attr {
	return attribute.Int64("rally."+key, int64(value))
}

// Tracer makes one node's spans, and adds the node's name to each. A nil Tracer records nothing
// but still passes trace context on. A span is exported when it ends, so keep it short: one that
// is open when its node dies is lost.
type Tracer struct {
	provider trace.TracerProvider
	tracer   trace.Tracer
}

// NewTracer records through provider.
func NewTracer(provider trace.TracerProvider, node string) *Tracer {
	provider = nodeProvider{provider, String("node", node)}
	return &Tracer{provider, provider.Tracer("github.com/rally/rally")}
}

// nodeProvider names the node on libraries' spans too.
type nodeProvider struct {
	trace.TracerProvider
	node Attr
}

func (p nodeProvider) Tracer(name string, options ...trace.TracerOption) trace.Tracer {
	return nodeTracer{p.TracerProvider.Tracer(name, options...), p.node}
}

type nodeTracer struct {
	trace.Tracer
	node Attr
}

func (t nodeTracer) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	ctx, span := t.Tracer.Start(ctx, name, options...)
	span.SetAttributes(t.node)
	return ctx, span
}

var disabled = NewTracer(noop.NewTracerProvider(), "")

func (t *Tracer) orDisabled() *Tracer {
	if t == nil {
		return disabled
	}
	return t
}

// Provider is for libraries that make their own spans.
func (t *Tracer) Provider() trace.TracerProvider { return t.orDisabled().provider }

// Start opens a span under the one in ctx. Log with the returned context to get the trace id.
func (t *Tracer) Start(ctx context.Context, name string, attrs ...Attr) (context.Context, Span) {
	t = t.orDisabled()
	ctx, span := t.tracer.Start(ctx, name, trace.WithAttributes(attrs...))
	return ctx, Span{span}
}

// Event records something that just happened, as a span of no length under a traceparent.
func (t *Tracer) Event(traceparent, name string, attrs ...Attr) {
	t.Took(traceparent, name, 0, attrs...)
}

// Took records something that has just finished, as a span under a traceparent.
func (t *Tracer) Took(traceparent, name string, took time.Duration, attrs ...Attr) {
	if t == nil {
		return
	}
	now := time.Now()
	_, span := t.tracer.Start(Under(context.Background(), traceparent), name,
		trace.WithTimestamp(now.Add(-took)), trace.WithAttributes(attrs...))
	span.End(trace.WithTimestamp(now))
}

// Span is an open span.
type Span struct{ span trace.Span }

// Set adds attributes.
func (s Span) Set(attrs ...Attr) { s.span.SetAttributes(attrs...) }

// Link points to a span in another trace, as from a ticket to its match.
func (s Span) Link(traceparent string, attrs ...Attr) {
	if target := trace.SpanContextFromContext(Under(context.Background(), traceparent)); target.IsValid() {
		s.span.AddLink(trace.Link{SpanContext: target, Attributes: attrs})
	}
}

// End closes the span, as failed if err is not nil.
func (s Span) End(err error) {
	if err != nil {
		s.span.SetStatus(codes.Error, err.Error())
	}
	s.span.End()
}

// Under makes a W3C traceparent the parent of the spans and logs made with the returned context.
// An empty or malformed one leaves ctx as it is.
func Under(ctx context.Context, traceparent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent})
}

// LogAttrs are what ties a log line to the span in ctx. They are empty if there is none.
func LogAttrs(ctx context.Context) []slog.Attr {
	span := trace.SpanContextFromContext(ctx)
	if !span.IsValid() {
		return nil
	}
	return []slog.Attr{slog.String("trace_id", span.TraceID().String()), slog.String("span_id", span.SpanID().String())}
}

// LoggerUnder puts the trace of a traceparent on every line.
func LoggerUnder(log *slog.Logger, traceparent string) *slog.Logger {
	return slog.New(log.Handler().WithAttrs(LogAttrs(Under(context.Background(), traceparent))))
}

// Traceparent names the span in ctx, for a record or a peer message. It is empty if there is none.
func Traceparent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier["traceparent"]
}
