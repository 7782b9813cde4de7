package export

import (
	"context"
	"math"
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

// labelledInstrument has the labels that tell it from the others of its metric.
type labelledInstrument struct {
	instrument reflect.Value
	labels     []attribute.KeyValue
}

func (p producer) read(now time.Time) metricdata.ScopeMetrics {
	scope := metricdata.ScopeMetrics{Scope: instrumentation.Scope{Name: "github.com/rally/rally"}}
	add := func(field reflect.StructField, all []labelledInstrument) {
		metric := metricdata.Metrics{Name: "rally." + field.Tag.Get("name"), Description: field.Tag.Get("help"), Unit: field.Tag.Get("unit")}
		for _, one := range all {
			p.addPoints(&metric, one, field.Tag.Get("label"), now)
		}
		if metric.Data != nil {
			scope.Metrics = append(scope.Metrics, metric)
		}
	}
	games := p.metrics.Games()
	for field := range reflect.TypeFor[telemetry.GameMetrics]().Fields() {
		var all []labelledInstrument
		for name, part := range games {
			all = append(all, labelledInstrument{reflect.ValueOf(part).Elem().FieldByIndex(field.Index), []attribute.KeyValue{attribute.String("game", name)}})
		}
		add(field, all)
	}
	for field, value := range reflect.ValueOf(p.metrics).Elem().Fields() {
		if field.Tag.Get("name") != "" {
			add(field, []labelledInstrument{{instrument: value}})
		}
	}
	return scope
}

func (p producer) addPoints(metric *metricdata.Metrics, one labelledInstrument, label string, now time.Time) {
	count := func(value uint64, labels ...attribute.KeyValue) {
		sum, _ := metric.Data.(metricdata.Sum[int64])
		sum.Temporality, sum.IsMonotonic = metricdata.CumulativeTemporality, true
		sum.DataPoints = append(sum.DataPoints, metricdata.DataPoint[int64]{
			Attributes: attribute.NewSet(append(labels, one.labels...)...), StartTime: p.start, Time: now, Value: int64(min(value, math.MaxInt64)),
		})
		metric.Data = sum
	}
	distribute := func(d telemetry.Distribution) {
		histogram, _ := metric.Data.(metricdata.Histogram[float64])
		histogram.Temporality = metricdata.CumulativeTemporality
		histogram.DataPoints = append(histogram.DataPoints, metricdata.HistogramDataPoint[float64]{
			Attributes: attribute.NewSet(one.labels...), StartTime: p.start, Time: now, Count: d.Count(), Sum: d.Sum, Bounds: d.Bounds, BucketCounts: d.Counts,
		})
		metric.Data = histogram
	}
	switch instrument := one.instrument.Addr().Interface().(type) {
	case *telemetry.Gauge:
		gauge, _ := metric.Data.(metricdata.Gauge[int64])
		gauge.DataPoints = append(gauge.DataPoints, metricdata.DataPoint[int64]{Attributes: attribute.NewSet(one.labels...), Time: now, Value: instrument.Value()})
		metric.Data = gauge
	case *telemetry.Counter:
		count(instrument.Value())
	case interface{ Values() map[string]uint64 }:
		for value, n := range instrument.Values() {
			count(n, attribute.String(label, value))
		}
	case *telemetry.Durations:
		metric.Unit = "s"
		distribute(instrument.Distribution())
	case *telemetry.Ratios:
		distribute(instrument.Distribution())
	}
}
