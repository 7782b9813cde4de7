package export

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/rally/rally/internal/telemetry"
)

// deltaProducer gives counters and histograms as what was added since it was last asked, for backends
// that take no running totals. The SDK does that only for its own instruments.
type deltaProducer struct {
	totals producer

	mu         sync.Mutex
	since      time.Time
	sums       map[series]int64
	histograms map[string]telemetry.Distribution
}

type series struct {
	name   string
	labels attribute.Distinct
}

func newDeltaProducer(totals producer) *deltaProducer {
	return &deltaProducer{totals: totals, since: totals.start, sums: map[series]int64{}, histograms: map[string]telemetry.Distribution{}}
}

func (p *deltaProducer) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	scope := p.totals.read(now)
	for i, metric := range scope.Metrics {
		switch data := metric.Data.(type) {
		case metricdata.Sum[int64]:
			for j := range data.DataPoints {
				point := &data.DataPoints[j]
				key, total := series{metric.Name, point.Attributes.Equivalent()}, point.Value
				point.StartTime, point.Value = p.since, total-p.sums[key]
				p.sums[key] = total
			}
			data.Temporality = metricdata.DeltaTemporality
			scope.Metrics[i].Data = data
		case metricdata.Histogram[float64]:
			point := &data.DataPoints[0]
			total := telemetry.Distribution{Counts: point.BucketCounts, Sum: point.Sum}
			added := total.Since(p.histograms[metric.Name])
			point.StartTime, point.Count, point.Sum, point.BucketCounts = p.since, added.Count(), added.Sum, added.Counts
			p.histograms[metric.Name] = total
			data.Temporality = metricdata.DeltaTemporality
			scope.Metrics[i].Data = data
		}
	}
	p.since = now
	return []metricdata.ScopeMetrics{scope}, nil
}
