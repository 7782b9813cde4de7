//go:build linux

package main

import (
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/testcluster"
)

// metrics is every node's /metrics, summed over nodes and labels.
type metrics struct {
	at     time.Time
	values map[string]float64
	// buckets holds each histogram's running totals, by upper bound.
	buckets map[string]map[float64]float64
}

func scrape(t testcluster.T, cluster *testcluster.Cluster) metrics {
	m := metrics{values: map[string]float64{}, buckets: map[string]map[float64]float64{}}
	began := time.Now()
	for _, node := range cluster.Nodes {
		status, page := node.Get("/metrics")
		if status != http.StatusOK {
			t.Fatalf("%s/metrics: %d %s", node.API, status, page)
		}
		for line := range strings.Lines(page) {
			m.add(strings.TrimSpace(line))
		}
	}
	m.at = began.Add(time.Since(began) / 2)
	return m
}

func (m metrics) add(line string) {
	nameEnd := strings.IndexAny(line, "{ ")
	if nameEnd < 0 || line[0] == '#' {
		return
	}
	value, _ := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
	name, isBucket := strings.CutSuffix(line[:nameEnd], "_bucket")
	if !isBucket {
		m.values[name] += value
		return
	}
	label, _, _ := strings.Cut(line[strings.LastIndex(line, `le="`)+len(`le="`):], `"`)
	bound, _ := strconv.ParseFloat(label, 64)
	if m.buckets[name] == nil {
		m.buckets[name] = map[float64]float64{}
	}
	m.buckets[name][bound] += value
}

func (m metrics) histogram(name string) (d telemetry.Distribution) {
	below := 0.0
	for _, bound := range slices.Sorted(maps.Keys(m.buckets[name])) {
		if !math.IsInf(bound, 1) {
			d.Bounds = append(d.Bounds, bound)
		}
		d.Counts = append(d.Counts, uint64(m.buckets[name][bound]-below))
		below = m.buckets[name][bound]
	}
	return d
}

func shareWithin(d telemetry.Distribution, limit float64) float64 {
	within := uint64(0)
	for i, bound := range d.Bounds {
		if bound <= limit {
			within += d.Counts[i]
		}
	}
	return float64(within) / float64(d.Count())
}

// liveMemory is the nodes' heap and stacks just after a collection.
func liveMemory(t testcluster.T, cluster *testcluster.Cluster) float64 {
	// The second collection frees what the first took out of pools.
	for range 2 {
		for _, node := range cluster.Nodes {
			node.Get("/debug/pprof/heap?gc=1")
		}
	}
	values := scrape(t, cluster).values
	return values["go_memstats_heap_alloc_bytes"] + values["go_memstats_stack_inuse_bytes"]
}
