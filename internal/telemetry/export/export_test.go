package export

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/internal/telemetry"
)

func clearEnvironment(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
}

func TestASignalIsOffUnlessAskedFor(t *testing.T) {
	for variables, want := range map[string]protocol{
		"":                                 off,
		"EXPORTER_OTLP_PROTOCOL=grpc":      off,
		"EXPORTER_OTLP_METRICS_ENDPOINT=x": off,
		"EXPORTER_OTLP_ENDPOINT=x":         overHTTP,
		"EXPORTER_OTLP_TRACES_ENDPOINT=x":  overHTTP,
		"TRACES_EXPORTER=otlp":             overHTTP,

		"EXPORTER_OTLP_ENDPOINT=x TRACES_EXPORTER=none":        off,
		"EXPORTER_OTLP_ENDPOINT=x SDK_DISABLED=TRUE":           off,
		"EXPORTER_OTLP_ENDPOINT=x EXPORTER_OTLP_PROTOCOL=grpc": overGRPC,

		"EXPORTER_OTLP_ENDPOINT=x EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf": overHTTP,
	} {
		t.Run(variables, func(t *testing.T) {
			clearEnvironment(t)
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv("OTEL_"+name, value)
			}
			if got := (environment{discard}).protocolFor("TRACES"); got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

// scrape gives each labelled metric a series first, so that the page has every name.
func scrape(t *testing.T, metrics *telemetry.Metrics) string {
	clearEnvironment(t)
	for _, part := range []any{metrics, metrics.Game("duel")} {
		for field, value := range reflect.ValueOf(part).Elem().Fields() {
			if field.Type == reflect.TypeFor[telemetry.Labelled]() {
				value.Addr().Interface().(*telemetry.Labelled).Inc("some")
			}
		}
	}
	exporter, err := Start(t.Context(), "node-1", metrics, discard)
	if err != nil {
		t.Fatal(err)
	}
	defer exporter.Close()
	page := httptest.NewRecorder()
	exporter.Prometheus.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

func TestMetricsPage(t *testing.T) {
	metrics := new(telemetry.Metrics)
	metrics.Game("duel").Players.Set(7)
	metrics.Game("race").Players.Add(2)
	metrics.BytesIn.Add(1200)
	metrics.Drops.Inc(telemetry.NewDropReason("forged"))
	metrics.Game("duel").TickTime.Observe(3 * time.Millisecond)
	page := scrape(t, metrics)
	for _, line := range []string{
		`rally_players{game="duel"} 7`, `rally_players{game="race"} 2`, `rally_traffic_received_bytes_total 1200`, `rally_drops_total{reason="forged"} 1`, `rally_results_total{game="duel",reason="some"} 1`,
		`rally_tick_duration_seconds_bucket{game="duel",le="0.002"} 0`, `rally_tick_duration_seconds_bucket{game="duel",le="0.004"} 1`, `rally_tick_duration_seconds_sum{game="duel"} 0.003`,
	} {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join("../../..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAlertsDashboardAndManualAgreeWithTheMetrics(t *testing.T) {
	page := scrape(t, new(telemetry.Metrics))
	alerts, manual := read(t, "deploy/monitoring/alerts.yaml"), read(t, "docs/observability.md")
	for _, name := range regexp.MustCompile(`rally_[a-z_]+`).FindAllString(alerts+manual+read(t, "deploy/monitoring/dashboard.json"), -1) {
		if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(page) {
			t.Errorf("there is no metric %s", name)
		}
	}
	for _, match := range regexp.MustCompile(`(?:# TYPE|alert:) ((?i)rally\w+)`).FindAllStringSubmatch(page+alerts, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("docs/observability.md lacks %s", match[1])
		}
	}
}

// promtool's samples are exactly a minute apart, so its tests alone would pass a window that a late scrape empties.
func TestEveryAlertWorksWithAScrapeEachMinute(t *testing.T) {
	alerts, tests := read(t, "deploy/monitoring/alerts.yaml"), read(t, "deploy/monitoring/alerts_test.yaml")
	for _, window := range regexp.MustCompile(`\[(\w+)\]`).FindAllStringSubmatch(alerts, -1) {
		if length, err := time.ParseDuration(window[1]); err != nil || length < 4*time.Minute {
			t.Errorf("the window %s holds under four scrapes", window[0])
		}
	}
	cases := strings.Split(tests, "\n  - name: ")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(alerts, -1) {
		if !slices.ContainsFunc(cases, func(c string) bool {
			return strings.Contains(c, " interval: 1m\n") && strings.Contains(c, "- alertname: "+alert[1]+"\n")
		}) {
			t.Errorf("no case in alerts_test.yaml makes %s fire with `interval: 1m`", alert[1])
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not installed")
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read(t, "deploy/monitoring/dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("no panels: %v", err)
	}
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules += "  - {record: query, expr: '" + strings.ReplaceAll(target.Expr, "$__rate_interval", "1m") + "'}\n"
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("promtool", "check", "rules", "--lint=none", path).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
