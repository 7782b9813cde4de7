package export

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// protocol is how one signal leaves the node.
type protocol int

const (
	off protocol = iota
	overHTTP
	overGRPC
)

// protocolFor reads the standard variables for "TRACES" or "METRICS". The specification's default
// is to export to localhost; here a signal is off until an endpoint or an exporter is named.
func protocolFor(signal string) (protocol, error) {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return off, nil
	}
	otlp := func(setting string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+setting), os.Getenv("OTEL_EXPORTER_OTLP_"+setting))
	}
	exporters := os.Getenv("OTEL_" + signal + "_EXPORTER")
	wanted := exporters == "" && otlp("ENDPOINT") != ""
	for exporter := range strings.SplitSeq(strings.ToLower(exporters), ",") {
		switch strings.TrimSpace(exporter) {
		case "otlp":
			wanted = true
		case "", "none", "prometheus": // /metrics is always on.
		default:
			return off, fmt.Errorf("OTEL_%s_EXPORTER is %q: use otlp or none", signal, exporters)
		}
	}
	if !wanted {
		return off, nil
	}
	switch name := otlp("PROTOCOL"); strings.ToLower(name) {
	case "", "http/protobuf":
		return overHTTP, nil
	case "grpc":
		return overGRPC, nil
	default:
		return off, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q: use grpc or http/protobuf", name)
	}
}
