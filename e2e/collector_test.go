//go:build unix

package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"

	metricsservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonv1 "go.opentelemetry.io/proto/otlp/common/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// collector is an OTLP receiver, over gRPC and HTTP.
type collector struct {
	grpcURL, httpURL string

	mu      sync.Mutex
	spans   []*tracev1.Span
	metrics map[string]bool // "NODE NAME"
}

func startCollector(t *testing.T) *collector {
	t.Helper()
	c := &collector{metrics: map[string]bool{}}
	listen := func(url *string) net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		*url = "http://" + listener.Addr().String()
		return listener
	}
	grpcServer, mux := grpc.NewServer(), http.NewServeMux()
	traceservice.RegisterTraceServiceServer(grpcServer, traceReceiver{collector: c})
	metricsservice.RegisterMetricsServiceServer(grpcServer, metricsReceiver{collector: c})
	mux.Handle("POST /v1/traces", overHTTP(traceReceiver{collector: c}.Export))
	mux.Handle("POST /v1/metrics", overHTTP(metricsReceiver{collector: c}.Export))
	httpServer := &http.Server{Handler: mux}
	grpcListener, httpListener := listen(&c.grpcURL), listen(&c.httpURL)
	go func() { _ = grpcServer.Serve(grpcListener) }()
	go func() { _ = httpServer.Serve(httpListener) }()
	t.Cleanup(func() {
		grpcServer.Stop()
		_ = httpServer.Close()
	})
	return c
}

func overHTTP[R any, Request interface {
	*R
	proto.Message
}, Response any](export func(context.Context, Request) (Response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := Request(new(R))
		body, err := io.ReadAll(r.Body)
		if err != nil || proto.Unmarshal(body, request) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_, _ = export(r.Context(), request)
	}
}

func (c *collector) received() []*tracev1.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

func (c *collector) hasMetric(node, name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.metrics[node+" "+name]
}

type traceReceiver struct {
	traceservice.UnimplementedTraceServiceServer
	*collector
}

func (r traceReceiver) Export(_ context.Context, request *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			r.spans = append(r.spans, scope.GetSpans()...)
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

type metricsReceiver struct {
	metricsservice.UnimplementedMetricsServiceServer
	*collector
}

func (r metricsReceiver) Export(_ context.Context, request *metricsservice.ExportMetricsServiceRequest) (*metricsservice.ExportMetricsServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range request.GetResourceMetrics() {
		node := otlpAttribute(resource.GetResource().GetAttributes(), "rally.node").GetStringValue()
		for _, scope := range resource.GetScopeMetrics() {
			for _, metric := range scope.GetMetrics() {
				r.metrics[node+" "+metric.GetName()] = true
			}
		}
	}
	return &metricsservice.ExportMetricsServiceResponse{}, nil
}

func otlpAttribute(attributes []*commonv1.KeyValue, key string) *commonv1.AnyValue {
	for _, attribute := range attributes {
		if attribute.GetKey() == key {
			return attribute.GetValue()
		}
	}
	return nil
}
