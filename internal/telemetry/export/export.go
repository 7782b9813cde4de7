// Package export sends on what a node records: spans and metrics over OTLP, as the standard OTEL_*
// variables say, metrics for Prometheus to scrape, and logs that carry trace ids.
package export

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/version"
)

const (
	// spanDelay replaces the SDK's 5 s, all of which a killed node would take with it.
	spanDelay = 200 * time.Millisecond
	// spanQueue holds a full node's players all resuming at once. Beyond it, spans are dropped.
	spanQueue = 8192
	// flushTimeout is all that a dead collector can add to a shutdown.
	flushTimeout = 1500 * time.Millisecond
)

// Exporter is one node's way out for telemetry.
type Exporter struct {
	// Tracer is nil when traces are off.
	Tracer *telemetry.Tracer
	// Prometheus serves /metrics.
	Prometheus http.Handler

	shutdowns []func(context.Context) error
}

// Start never waits for a collector. What the variables get wrong is a warning.
func Start(ctx context.Context, node string, metrics *telemetry.Metrics, log *slog.Logger) (*Exporter, error) {
	identity, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "rally"),
		attribute.String("service.version", version.String()),
		// A name may be reused while its last holder's counters are still on their way.
		attribute.String("service.instance.id", node+"-"+rand.Text()[:6]),
		attribute.String("rally.node", node),
	), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		log.Warn("ignoring part of OTEL_RESOURCE_ATTRIBUTES", "error", err)
	}
	exporter, env := &Exporter{}, environment{log}
	env.warnOfUnused()
	exporter.startTraces(ctx, env, node, identity)
	if err := exporter.startMetrics(ctx, env, producer{metrics, time.Now()}, identity); err != nil {
		exporter.Close()
		return nil, err
	}
	return exporter, nil
}

func (e *Exporter) startTraces(ctx context.Context, env environment, node string, identity *resource.Resource) {
	var otlp trace.SpanExporter
	var err error
	switch env.protocolFor("TRACES") {
	case off:
		return
	case overHTTP:
		otlp, err = otlptracehttp.New(ctx)
	case overGRPC:
		otlp, err = otlptracegrpc.New(ctx)
	}
	if err != nil {
		env.log.Warn("traces are off: check the OTEL_EXPORTER_OTLP variables", "error", err)
		return
	}
	provider := trace.NewTracerProvider(trace.WithResource(identity), batchTo(otlp))
	e.Tracer, e.shutdowns = telemetry.NewTracer(provider, node), append(e.shutdowns, provider.Shutdown)
}

// batchTo uses Rally's delay and queue unless the variables give others.
func batchTo(collector trace.SpanExporter) trace.TracerProviderOption {
	var options []trace.BatchSpanProcessorOption
	if os.Getenv("OTEL_BSP_SCHEDULE_DELAY") == "" {
		options = append(options, trace.WithBatchTimeout(spanDelay))
	}
	if os.Getenv("OTEL_BSP_MAX_QUEUE_SIZE") == "" {
		options = append(options, trace.WithMaxQueueSize(spanQueue))
	}
	return trace.WithBatcher(collector, options...)
}

func (e *Exporter) startMetrics(ctx context.Context, env environment, source producer, identity *resource.Resource) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithProducer(source), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return fmt.Errorf("set up /metrics: %w", err)
	}
	e.Prometheus = promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	options := []metric.Option{metric.WithResource(identity), metric.WithReader(scraped)}
	if pushed := pushMetrics(ctx, env, source); pushed != nil {
		options = append(options, metric.WithReader(pushed))
	}
	e.shutdowns = append(e.shutdowns, metric.NewMeterProvider(options...).Shutdown)
	return nil
}

// pushMetrics returns nil if metrics are only scraped.
func pushMetrics(ctx context.Context, env environment, totals producer) metric.Reader {
	var otlp metric.Exporter
	var err error
	switch env.protocolFor("METRICS") {
	case off:
		return nil
	case overHTTP:
		otlp, err = otlpmetrichttp.New(ctx)
	case overGRPC:
		otlp, err = otlpmetricgrpc.New(ctx)
	}
	if err != nil {
		env.log.Warn("metrics are only at /metrics: check the OTEL_EXPORTER_OTLP variables", "error", err)
		return nil
	}
	var source metric.Producer = totals
	if otlp.Temporality(metric.InstrumentKindCounter) == metricdata.DeltaTemporality {
		source = newDeltaProducer(totals)
	}
	return metric.NewPeriodicReader(otlp, metric.WithProducer(source))
}

// Close flushes what it can within flushTimeout.
func (e *Exporter) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var flushes sync.WaitGroup
	for _, shutdown := range e.shutdowns {
		flushes.Go(func() { _ = shutdown(ctx) })
	}
	go func() {
		flushes.Wait()
		cancel()
	}()
	<-ctx.Done()
}
