package gateway

import (
	"context"
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/rally/rally/internal/transport/dial"
)

func TestEachAddressOfANameIsTried(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has all of 127/8")
	}
	n := startNode(t, "a")
	// The node is at the last address. The ports are closed at the first two, and silent over UDP at the third.
	for _, address := range []*string{&n.udp, &n.ws, &n.wt} {
		if silent, err := net.ListenPacket("udp", "127.0.0.3"+(*address)[strings.LastIndex(*address, ":"):]); err == nil {
			defer silent.Close()
		}
		*address = strings.Replace(*address, "127.0.0.1", "play.test", 1)
	}
	options := dial.Options{LookUp: func(context.Context, string) ([]string, error) {
		return []string{"::1", "127.0.0.2", "127.0.0.3", "127.0.0.1"}, nil
	}}
	for _, kind := range everyKind {
		roundTrip(t, n.join(t, kind, mint(clusterKey, "here", 0), options), []byte("hello"))
	}

	options.LookUp = func(context.Context, string) ([]string, error) { return []string{"127.0.0.2", "127.0.0.4"}, nil }
	for _, kind := range everyKind {
		if _, err := n.dial(t, kind, mint(clusterKey, "here", 0), options); err == nil || !strings.Contains(err.Error(), "refused") {
			t.Errorf("%v with every port closed: %v", kind, err)
		}
	}
}
