package node

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
)

const freePort = "127.0.0.1:0"

// Kubernetes makes these from "$(HOST_IP):7402", whichever kind of address the host has.
func TestAnIPv6AddressBeforeTheListenersPortGetsItsBrackets(t *testing.T) {
	l, err := listen(Network{API: freePort, WS: freePort, UDP: freePort, Peer: freePort})
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	_, udp, _ := net.SplitHostPort(l.udp.LocalAddr().String())
	_, ws, _ := net.SplitHostPort(l.ws.Addr().String())
	for host, want := range map[string]string{
		"2001:db8::7": "[2001:db8::7]", "2001:db8:0:0:0:0:0:7": "[2001:db8:0:0:0:0:0:7]", "[2001:db8::7]": "[2001:db8::7]", "192.0.2.7": "192.0.2.7",
	} {
		err := l.advertise(Network{PublicUDP: host + ":" + udp, PublicWS: "ws://" + host + ":" + ws + "/play"})
		if err != nil || l.public.UDP != want+":"+udp || l.public.WS != "ws://"+want+":"+ws+"/play" {
			t.Errorf("%s gives %s and %s: %v", host, l.public.UDP, l.public.WS, err)
		}
	}
	for _, ambiguous := range []Network{{PublicUDP: "2001:db8::7:1"}, {PublicWS: "ws://2001:db8::7:1"}} {
		if err := l.advertise(ambiguous); err == nil || !strings.Contains(err.Error(), "brackets") {
			t.Errorf("%+v gives %v", ambiguous, err)
		}
	}
}

func TestALoadBalancerCanProbeTheWebSocketPort(t *testing.T) {
	n, err := Start(t.Context(), Options{
		Name: "n", Network: Network{API: freePort, WS: freePort, UDP: freePort, Peer: freePort}, Keys: Keys{Cluster: secret, API: secret},
		Etcd: Etcd{Endpoints: []string{etcdtest.Start(t).Endpoint()}}, Games: []game.Definition{probe.Game}, Log: discard, NoMonitor: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	want := func(path string, status int) {
		t.Helper()
		reply, err := http.Get("http://" + n.listeners.ws.Addr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		// An idle probe must not hold one of the players' places.
		if reply.StatusCode != status || status == http.StatusOK && !reply.Close {
			t.Errorf("%s gives %d, want %d, and closes: %v", path, reply.StatusCode, status, reply.Close)
		}
	}
	want("/healthz", http.StatusOK)
	want("/readyz", http.StatusOK)
	want("/metrics", http.StatusUpgradeRequired)
	n.draining.Store(true)
	want("/healthz", http.StatusOK)
	want("/readyz", http.StatusServiceUnavailable)
}

func TestWebTransportIsAdvertisedAsAURL(t *testing.T) {
	network := Network{API: freePort, WS: freePort, UDP: freePort, Peer: freePort, WebTransport: WebTransport{Address: freePort}}
	l, err := listen(network)
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	_, port, _ := net.SplitHostPort(l.quic.LocalAddr().String())
	for given, want := range map[string]string{
		"":                                    "https://127.0.0.1:" + port,
		"play.example.com:7404":               "https://play.example.com:7404",
		"https://play.example.com/x":          "https://play.example.com/x",
		"https://2001:db8::7:" + port:         "https://[2001:db8::7]:" + port,
		"https://2001:db8::7:1":               "",
		"wss://play.example.com":              "",
		"play.example.com":                    "",
		"https://0.0.0.0:7404":                "",
		"https://play.example.com/#x":         "",
		"https://" + strings.Repeat("x", 200): "",
	} {
		network.WebTransport.Public = given
		err := l.advertise(network)
		if want == "" && (err == nil || !strings.Contains(err.Error(), "--public-webtransport")) ||
			want != "" && (err != nil || l.public.WebTransport != want || !l.public.Pinned) {
			t.Errorf("%q gives %+v: %v", given, l.public, err)
		}
	}
}

func TestMistakesInTheWebTransportFlagsAreNamed(t *testing.T) {
	for flags, want := range map[WebTransport]string{
		{Public: "https://play.example.com"}:            "add --webtransport",
		{Address: freePort, Rotation: 169 * time.Hour}:  "--webtransport-rotation",
		{Address: freePort, Rotation: time.Millisecond}: "--webtransport-rotation",
		{Address: freePort, Cert: "tls.crt"}:            "--webtransport-tls-key",
		{Address: "7404"}:                               "give --webtransport a free HOST:PORT",
	} {
		err := flags.complete()
		if err == nil {
			_, err = listen(Network{API: freePort, WS: freePort, UDP: freePort, Peer: freePort, WebTransport: flags})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v", flags, err)
		}
	}
}

func TestAWebTransportCertificateForAnotherNameIsNoticed(t *testing.T) {
	site := httptest.NewTLSServer(nil)
	defer site.Close()
	l := listeners{quicTLS: &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return &tls.Certificate{Leaf: site.Certificate()}, nil
	}}}
	for public, fits := range map[string]bool{"https://example.com:7404": true, "https://[::1]:7404": true, "https://play.example.org": false} {
		l.public.WebTransport = public
		if err := l.checkWebTransportName(); (err == nil) != fits {
			t.Errorf("%s gives %v", public, err)
		}
	}
}
