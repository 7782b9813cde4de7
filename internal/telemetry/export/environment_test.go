package export

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	otlp "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/telemetry"
)

var discard = slog.New(slog.DiscardHandler)

func TestAValueThatIsNotSupportedIsAWarning(t *testing.T) {
	sink := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer sink.Close()
	for variable, value := range map[string]string{
		"OTEL_TRACES_EXPORTER":               "console",
		"OTEL_METRICS_EXPORTER":              "otlp, logging",
		"OTEL_LOGS_EXPORTER":                 "otlp",
		"OTEL_PROPAGATORS":                   "tracecontext,b3",
		"OTEL_EXPORTER_OTLP_PROTOCOL":        "http/json",
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "thrift",
		"OTEL_RESOURCE_ATTRIBUTES":           "no-value",

		"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE":        "sometimes",
		"OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION": "base2_exponential_bucket_histogram",
	} {
		t.Run(variable, func(t *testing.T) {
			clearEnvironment(t)
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", sink.URL)
			t.Setenv(variable, value)
			var log strings.Builder
			exporter, err := Start(t.Context(), "node", new(telemetry.Metrics), slog.New(slog.NewTextHandler(&log, nil)))
			if err != nil {
				t.Fatal(err)
			}
			exporter.Close()
			if exporter.Tracer == nil || strings.Count(log.String(), "level=WARN") != 1 || !strings.Contains(log.String(), variable) {
				t.Errorf("the tracer is %v, and the log %q", exporter.Tracer, &log)
			}
		})
	}
}

func TestDeltaTemporalityIsHonoured(t *testing.T) {
	exports := make(chan []*otlp.Metric)
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request collector.ExportMetricsServiceRequest
		if err := proto.Unmarshal(body, &request); err != nil {
			t.Error(err)
			return
		}
		select {
		case exports <- request.GetResourceMetrics()[0].GetScopeMetrics()[0].GetMetrics():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(sink.Close)
	clearEnvironment(t)
	t.Setenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", sink.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "Delta")
	t.Setenv("OTEL_METRIC_EXPORT_INTERVAL", "10")
	metrics := new(telemetry.Metrics)
	exporter, err := Start(t.Context(), "node", metrics, discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(exporter.Close)

	const delta = otlp.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA
	var results, ticks int64
	for round := range 6 {
		if round < 3 {
			metrics.Game("duel").Results.Inc("finished")
			metrics.Game("duel").TickTime.Observe(time.Millisecond)
		}
		for _, metric := range <-exports {
			switch sum, histogram := metric.GetSum(), metric.GetHistogram(); {
			case metric.GetName() == "rally.results" && sum.GetAggregationTemporality() == delta:
				results += sum.GetDataPoints()[0].GetAsInt()
			case metric.GetName() == "rally.tick.duration" && histogram.GetAggregationTemporality() == delta:
				ticks += int64(histogram.GetDataPoints()[0].GetCount())
			}
		}
	}
	if results != 3 || ticks != 3 {
		t.Errorf("the deltas add up to %d results and %d ticks, want 3 of each", results, ticks)
	}
}
