package export

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/rally/rally/internal/telemetry"
)

// slowCollector counts the spans that it is sent, and answers nothing until it is released.
type slowCollector struct {
	spans    atomic.Int64
	released chan struct{}
}

func (c *slowCollector) ExportSpans(_ context.Context, spans []trace.ReadOnlySpan) error {
	c.spans.Add(int64(len(spans)))
	<-c.released
	return nil
}

func (*slowCollector) Shutdown(context.Context) error { return nil }

func TestWhatASlowCollectorCanCost(t *testing.T) {
	clearEnvironment(t)
	synctest.Test(t, func(t *testing.T) {
		collector := &slowCollector{released: make(chan struct{})}
		provider := trace.NewTracerProvider(batchTo(collector))
		tracer := telemetry.NewTracer(provider, "node")
		tracer.Event("", "first")
		time.Sleep(200 * time.Millisecond)
		synctest.Wait()
		if collector.spans.Load() != 1 {
			t.Error("a span waited over 200 ms for its batch")
		}
		for range 9000 {
			tracer.Event("", "later")
		}

		began := time.Now()
		(&Exporter{shutdowns: []func(context.Context) error{provider.Shutdown}}).Close()
		if took := time.Since(began); took != 1500*time.Millisecond {
			t.Errorf("closing took %v", took)
		}
		close(collector.released)
		synctest.Wait()
		if queued := collector.spans.Load() - 1; queued != 8192 {
			t.Errorf("%d spans were queued", queued)
		}
	})
}

func TestFailedExportsAreLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		LogErrors(slog.New(slog.NewTextHandler(&log, nil)))
		defer LogErrors(slog.New(slog.DiscardHandler))
		for range 120 {
			otel.Handle(errors.New("refused"))
			time.Sleep(time.Second)
		}
		if warnings := strings.Count(log.String(), "\n"); warnings != 2 {
			t.Errorf("%d warnings in two minutes", warnings)
		}
	})
}

// stalledScrape says when its page begins, and takes none of it until ctx ends.
type stalledScrape struct {
	*httptest.ResponseRecorder
	ctx   context.Context
	began chan struct{}
}

func (s stalledScrape) Write(page []byte) (int, error) {
	select {
	case s.began <- struct{}{}:
	case <-s.ctx.Done():
	}
	<-s.ctx.Done()
	return len(page), nil
}

func TestMetricsAreServedToFourScrapesAtOnce(t *testing.T) {
	clearEnvironment(t)
	exporter, err := Start(t.Context(), "node", new(telemetry.Metrics), discard)
	if err != nil {
		t.Fatal(err)
	}
	defer exporter.Close()
	for i, want := range []int{http.StatusOK, http.StatusOK, http.StatusOK, http.StatusOK, http.StatusServiceUnavailable} {
		scrape := stalledScrape{httptest.NewRecorder(), t.Context(), make(chan struct{})}
		go exporter.Prometheus.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		<-scrape.began
		if scrape.Code != want {
			t.Errorf("scrape %d got %d", i+1, scrape.Code)
		}
	}
}
