package export

import (
	"context"
	"reflect"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/rally/rally/internal/telemetry"
)

// producer reads a node's atomics when an exporter asks. The SDK's own instruments are left out
// because each of their recordings looks up an attribute set, which the packet path cannot afford.
type producer struct {
	metrics *telemetry.Metrics
	start   time.Time
}

func (p producer) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	return []metricdata.ScopeMetrics{p.read(time.Now())}, nil
}

func (p producer) read(now time.Time) metricdata.ScopeMetrics {
	scope := metricdata.ScopeMetrics{Scope: instrumentation.Scope{Name: "github.com/rally/rally"}}
	for field, value := range reflect.ValueOf(p.metrics).Elem().Fields() {
		metric := metricdata.Metrics{Name: "rally." + field.Tag.Get("name"), Description: field.Tag.Get("help"), Unit: field.Tag.Get("unit")}
		switch instrument := value.Addr().Interface().(type) {
		case *telemetry.Gauge:
			metric.Data = metricdata.Gauge[int64]{DataPoints: []metricdata.DataPoint[int64]{{Time: now, Value: instrument.Value()}}}
		case *telemetry.Counter:
			metric.Data = p.sum(now, "", map[string]uint64{"": instrument.Value()})
		case interface{ Values() map[string]uint64 }:
			counts := instrument.Values()
			if len(counts) == 0 {
				continue
			}
			metric.Data = p.sum(now, field.Tag.Get("label"), counts)
		case *telemetry.Durations:
			metric.Unit, metric.Data = "s", p.histogram(now, instrument.Distribution())
		case *telemetry.Ratios:
			metric.Data = p.histogram(now, instrument.Distribution())
		default:
			continue
		}
		scope.Metrics = append(scope.Metrics, metric)
	}
	return scope
}

func (p producer) sum(now time.Time, label string, counts map[string]uint64) metricdata.Sum[int64] {
	sum := metricdata.Sum[int64]{Temporality: metricdata.CumulativeTemporality, IsMonotonic: true}
	for value, count := range counts {
		point := metricdata.DataPoint[int64]{StartTime: p.start, Time: now, Value: int64(count)}
		if label != "" {
			point.Attributes = attribute.NewSet(attribute.String(label, value))
		}
		sum.DataPoints = append(sum.DataPoints, point)
	}
	return sum
}

func (p producer) histogram(now time.Time, d telemetry.Distribution) metricdata.Histogram[float64] {
	return metricdata.Histogram[float64]{
		Temporality: metricdata.CumulativeTemporality,
		DataPoints: []metricdata.HistogramDataPoint[float64]{{
			StartTime: p.start, Time: now, Count: d.Count(), Sum: d.Sum, Bounds: d.Bounds, BucketCounts: d.Counts,
		}},
	}
}
