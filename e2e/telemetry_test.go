//go:build unix

package e2e

import (
	"encoding/hex"
	"encoding/json"
	"net"
	"slices"
	"strings"
	"testing"

	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/rally/rally/internal/testcluster"
)

func TestOneTraceFollowsAMatchAcrossNodes(t *testing.T) {
	const traceID, callerSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	receiver := startCollector(t)
	c := testcluster.Start(t, testcluster.Options{
		Nodes: -1, Args: []string{"--log-format=json", "--log-level=debug"}, Env: []string{"OTEL_METRIC_EXPORT_INTERVAL=500"},
	})
	c.Add(testcluster.NodeOptions{Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + receiver.httpURL}})
	for range 2 {
		c.Add(testcluster.NodeOptions{Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + receiver.grpcURL, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"}})
	}
	for _, node := range c.Nodes {
		testcluster.Eventually(t, "OTLP metrics from "+node.Name, func() bool { return receiver.hasMetric(node.Name, "rally.tick.lateness") })
	}
	text := func(span *tracev1.Span, key string) string {
		return otlpAttribute(span.GetAttributes(), "rally."+key).GetStringValue()
	}
	// An empty node stands for any.
	await := func(name, node string) (found *tracev1.Span) {
		t.Helper()
		testcluster.Eventually(t, "the span "+name+" from "+node, func() bool {
			spans := receiver.received()
			i := slices.IndexFunc(spans, func(span *tracev1.Span) bool {
				return span.GetName() == name && hex.EncodeToString(span.GetTraceId()) == traceID && (node == "" || text(span, "node") == node)
			})
			if i >= 0 {
				found = spans[i]
			}
			return i >= 0
		})
		return found
	}

	match := startSolo(t, c.HTTP, c.API(), "00-"+traceID+"-"+callerSpan+"-01")
	before := match.protected(c.API())
	await("rally.v1.MatchService/CreateMatch", "node-1")
	story := []*tracev1.Span{await("match.place", ""), await("match.start", ""), await("player.join", "")}
	c.Node(before.GetNode()).Kill()
	match.echo()
	failover, resume := await("match.failover", before.GetStandby()), await("player.resume", before.GetStandby())
	heir := c.Node(before.GetStandby())
	for _, metric := range []string{"rally_failover_duration_seconds_count", "rally_resumes_total", "rally_tick_duration_seconds_count", "rally_packets_received_total"} {
		if heir.Metric(metric) == 0 {
			t.Errorf("%s is 0 on the new owner", metric)
		}
	}
	_, told := heir.Get("/metrics")
	if strings.Contains(told, match.id) || strings.Contains(told, `"ada"`) {
		t.Error("a metric's label holds a match or a player")
	}
	heir.Drain()
	match.end(c.API())
	story = append(story, failover, resume, await("match.migrate", ""), await("match.result", ""))

	for _, span := range story {
		if text(span, "match") != match.id || text(span, "node") == "" {
			t.Errorf("%s does not name its match and node: %v", span.GetName(), span.GetAttributes())
		}
		if strings.HasPrefix(span.GetName(), "player.") && text(span, "player") != "ada" {
			t.Errorf("%s does not name its player: %v", span.GetName(), span.GetAttributes())
		}
	}
	for _, span := range []*tracev1.Span{failover, resume} {
		if epoch := otlpAttribute(span.GetAttributes(), "rally.epoch").GetIntValue(); epoch <= int64(before.GetEpoch()) {
			t.Errorf("%s has epoch %d, and the match had %d before", span.GetName(), epoch, before.GetEpoch())
		}
	}
	testcluster.Eventually(t, "every span of the trace to have its parent", func() bool {
		spans, known := receiver.received(), map[string]bool{callerSpan: true}
		for _, span := range spans {
			known[hex.EncodeToString(span.GetSpanId())] = true
		}
		return !slices.ContainsFunc(spans, func(span *tracev1.Span) bool {
			return hex.EncodeToString(span.GetTraceId()) == traceID && !known[hex.EncodeToString(span.GetParentSpanId())]
		})
	})

	if !strings.Contains(heir.Log(), `"trace_id":"`+traceID+`"`) {
		t.Error("the new owner logged nothing with the match's trace id")
	}
	for _, span := range receiver.received() {
		told += span.String()
	}
	for _, node := range c.Nodes {
		told += node.Log()
		for line := range strings.Lines(node.Log()) {
			if !json.Valid([]byte(line)) {
				t.Errorf("%s logged a line that is not JSON: %s", node.Name, line)
			}
		}
	}
	for name, secret := range map[string]string{"API key": testcluster.APIKey, "cluster key": testcluster.ClusterKey, "token": match.token[len(match.token)-24:]} {
		if strings.Contains(told, secret) {
			t.Errorf("the %s is in a log, span or metric", name)
		}
	}
}

func TestATicketLinksToItsMatch(t *testing.T) {
	receiver := startCollector(t)
	c := testcluster.Start(t, testcluster.Options{
		Nodes: 1, Config: "queues: {pair: {game: probe, teams: 2, teamSize: 1}}", Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + receiver.httpURL},
	})
	if output, err := c.Command("load", "--queue=pair", "--players=2", "--duration=100ms").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	named := func(name string) []*tracev1.Span {
		return slices.DeleteFunc(receiver.received(), func(span *tracev1.Span) bool { return span.GetName() != name })
	}
	testcluster.Eventually(t, "the spans", func() bool { return len(named("ticket.matched")) == 2 && len(named("match.start")) == 1 })
	for _, ticket := range named("ticket.matched") {
		if links := ticket.GetLinks(); len(links) != 1 || !slices.Equal(links[0].GetTraceId(), named("match.start")[0].GetTraceId()) {
			t.Errorf("a ticket has the links %v, want one to its match's trace", links)
		}
	}
}

func TestACollectorThatNeverAnswersHoldsNothingUp(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	// With exports that may take an hour, anything that waited for one would time the test out.
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, Env: []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + silent.Addr().String(), "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=grpc",
		"OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_METRIC_EXPORT_TIMEOUT=3600000",
		"OTEL_BSP_MAX_QUEUE_SIZE=1", "OTEL_METRIC_EXPORT_INTERVAL=100",
	}})
	for range 3 {
		startSolo(t, c.HTTP, c.API(), "").end(c.API())
	}
	c.Nodes[0].Drain()
}
