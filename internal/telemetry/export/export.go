// Package export sends on what a node records: spans and metrics over OTLP, as the standard OTEL_*
// variables say, metrics for Prometheus to scrape, and logs that carry trace ids.
package export

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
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

// Start never waits for a collector. It fails only on a variable that makes no sense.
func Start(ctx context.Context, node string, metrics *telemetry.Metrics) (*Exporter, error) {
	identity, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "rally"),
		attribute.String("service.version", version.String()),
		// A name may be reused while its last holder's counters are still on their way.
		attribute.String("service.instance.id", node+"-"+rand.Text()[:6]),
		attribute.String("rally.node", node),
	), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil && !errors.Is(err, resource.ErrPartialResource) {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter := &Exporter{}
	if err = exporter.startTraces(ctx, node, identity); err == nil {
		err = exporter.startMetrics(ctx, producer{metrics, time.Now()}, identity)
	}
	if err != nil {
		exporter.Close()
		return nil, err
	}
	return exporter, nil
}

func (e *Exporter) startTraces(ctx context.Context, node string, identity *resource.Resource) error {
	var otlp trace.SpanExporter
	chosen, err := protocolFor("TRACES")
	switch chosen {
	case off:
		return err
	case overHTTP:
		otlp, err = otlptracehttp.New(ctx)
	case overGRPC:
		otlp, err = otlptracegrpc.New(ctx)
	}
	if err != nil {
		return fmt.Errorf("set up the OTLP trace exporter: %w", err)
	}
	provider := trace.NewTracerProvider(trace.WithResource(identity), batchTo(otlp))
	e.Tracer, e.shutdowns = telemetry.NewTracer(provider, node), append(e.shutdowns, provider.Shutdown)
	return nil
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

func (e *Exporter) startMetrics(ctx context.Context, source producer, identity *resource.Resource) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithProducer(source), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return fmt.Errorf("set up /metrics: %w", err)
	}
	e.Prometheus = promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	options := []metric.Option{metric.WithResource(identity), metric.WithReader(scraped)}

	var otlp metric.Exporter
	chosen, err := protocolFor("METRICS")
	switch chosen {
	case off:
	case overHTTP:
		otlp, err = otlpmetrichttp.New(ctx)
	case overGRPC:
		otlp, err = otlpmetricgrpc.New(ctx)
	}
	if err != nil {
		return err
	}
	if chosen != off {
		options = append(options, metric.WithReader(metric.NewPeriodicReader(otlp, metric.WithProducer(source))))
	}
	e.shutdowns = append(e.shutdowns, metric.NewMeterProvider(options...).Shutdown)
	return nil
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
