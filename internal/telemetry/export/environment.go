package export

import (
	"cmp"
	"log/slog"
	"os"
	"slices"
	"strings"
)

// protocol is how one signal leaves the node.
type protocol int

const (
	off protocol = iota
	overHTTP
	overGRPC
)

// environment reads the standard variables. As the specification asks, a value that is not supported
// is warned of and ignored: such variables are often set for a whole fleet.
type environment struct{ log *slog.Logger }

func lookUp(variable string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(variable))) }

// choices returns those of a variable's values that are supported.
func (e environment) choices(variable string, supported ...string) (chosen []string) {
	for value := range strings.SplitSeq(lookUp(variable), ",") {
		switch value = strings.TrimSpace(value); {
		case slices.Contains(supported, value):
			chosen = append(chosen, value)
		case value != "":
			e.log.Warn("ignoring a telemetry setting that is not supported", "variable", variable, "value", value, "supported", strings.Join(supported, ", "))
		}
	}
	return chosen
}

// warnOfUnused covers the variables that nothing else reads.
func (e environment) warnOfUnused() {
	e.choices("OTEL_LOGS_EXPORTER", "none")
	e.choices("OTEL_PROPAGATORS", "tracecontext", "baggage")
	e.choices("OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION", "explicit_bucket_histogram")
	e.choices("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "cumulative", "delta", "lowmemory")
}

// protocolFor is for "TRACES" or "METRICS". The specification's default is to export to localhost;
// here a signal is off until an endpoint or an exporter is named.
func (e environment) protocolFor(signal string) protocol {
	if lookUp("OTEL_SDK_DISABLED") == "true" {
		return off
	}
	exporters := e.choices("OTEL_"+signal+"_EXPORTER", "otlp", "none", "prometheus") // /metrics is always on.
	endpoint := cmp.Or(lookUp("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT"), lookUp("OTEL_EXPORTER_OTLP_ENDPOINT"))
	if !slices.Contains(exporters, "otlp") && (len(exporters) > 0 || endpoint == "") {
		return off
	}
	variable, supported := "OTEL_EXPORTER_OTLP_"+signal+"_PROTOCOL", []string{"grpc", "http/protobuf"}
	if lookUp(variable) == "" {
		variable = "OTEL_EXPORTER_OTLP_PROTOCOL"
	}
	if signal == "TRACES" {
		supported = append(supported, "http/json") // The SDK's exporter picks the encoding.
	}
	if slices.Contains(e.choices(variable, supported...), "grpc") {
		return overGRPC
	}
	return overHTTP
}
