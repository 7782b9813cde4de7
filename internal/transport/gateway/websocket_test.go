package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/dial"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func bareSocket(t *testing.T, n *node, origin string) (*websocket.Conn, error) {
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	if origin != "" {
		options.HTTPHeader = http.Header{"Origin": {origin}}
	}
	socket, _, err := websocket.Dial(t.Context(), n.ws+"/any/path", options) //nolint:bodyclose // The socket owns the body.
	if err == nil {
		t.Cleanup(func() { _ = socket.CloseNow() })
	}
	return socket, err
}

func exchange(t *testing.T, socket *websocket.Conn, frame []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	if err := socket.Write(ctx, websocket.MessageBinary, frame); err != nil {
		return nil, err
	}
	_, answer, err := socket.Read(ctx)
	return answer, err
}

func TestOpeningFrames(t *testing.T) {
	n, text := startNode(t, "a"), mint(clusterKey, "here", 0).Text()
	for want, open := range map[wirev1.OpenStatus]*wirev1.Open{
		wirev1.OpenStatus_OPEN_STATUS_ACCEPTED:      {Version: 1, Token: text},
		wirev1.OpenStatus_OPEN_STATUS_WRONG_VERSION: {Version: 2, Token: text},
		wirev1.OpenStatus_OPEN_STATUS_BAD_TOKEN:     {Version: 1, Token: "junk"},
	} {
		var reply wirev1.OpenReply
		socket := must(bareSocket(t, n, ""))
		if err := reply.UnmarshalVT(must(exchange(t, socket, must(open.MarshalVT())))); err != nil || reply.Status != want {
			t.Errorf("got %v, %v; want %v", reply.Status, err, want)
		}
	}
	for _, junk := range [][]byte{{0xff}, make([]byte, 1<<16)} {
		before := n.drops()
		if answer, err := exchange(t, must(bareSocket(t, n, "")), junk); err == nil {
			t.Errorf("junk was answered with %x", answer)
		}
		eventually(t, "the junk is counted", func() bool { return n.drops() > before })
	}
}

func TestFramesThatAreNoEnvelopesAreSkipped(t *testing.T) {
	n := startNode(t, "a")
	socket := must(bareSocket(t, n, ""))
	must(exchange(t, socket, must((&wirev1.Open{Version: 1, Token: mint(clusterKey, "here", 0).Text()}).MarshalVT())))
	_ = socket.Write(t.Context(), websocket.MessageText, []byte("text"))
	_ = socket.Write(t.Context(), websocket.MessageBinary, make([]byte, 1171))
	_ = socket.Write(t.Context(), websocket.MessageBinary, make([]byte, 5000))
	if echo := must(exchange(t, socket, []byte("good"))); string(echo) != "good" || n.drops() != 3 {
		t.Errorf("echo %q after %d drops", echo, n.drops())
	}
}

func TestOrigins(t *testing.T) {
	open, strict := startNode(t, "a"), startNode(t, "b", func(c *Config) { c.Origins = []string{"*.example.com"} })
	for _, c := range []struct {
		n       *node
		origin  string
		allowed bool
	}{
		{open, "https://anywhere.test", true},
		{strict, "https://play.example.com", true},
		{strict, "", true},
		{strict, "https://example.com.test", false},
	} {
		if _, err := bareSocket(t, c.n, c.origin); (err == nil) != c.allowed {
			t.Errorf("origin %q: %v", c.origin, err)
		}
	}
}

func TestWebSocketOverTLS(t *testing.T) {
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	n := startNode(t, "a", func(c *Config) { c.TLS = &tls.Config{Certificates: issuer.TLS.Certificates} })
	n.ws = strings.Replace(n.ws, "ws:", "wss:", 1)
	roots := x509.NewCertPool()
	if _, err := n.dial(t, transport.WebSocket, mint(clusterKey, "here", 0), dial.Options{TLS: &tls.Config{RootCAs: roots}}); err == nil {
		t.Error("an untrusted certificate was accepted")
	}
	roots.AddCert(issuer.Certificate())
	roundTrip(t, n.join(t, transport.WebSocket, mint(clusterKey, "here", 0), dial.Options{TLS: &tls.Config{RootCAs: roots}}), []byte("hello"))
}

func TestClientThatStopsReadingBlocksNobody(t *testing.T) {
	n := startNode(t, "a")
	roundTrip(t, n.join(t, transport.WebSocket, mint(clusterKey, "here", 0), dial.Options{}), []byte("hello"))
	stuck := await(t, n.accepted)
	eventually(t, "the socket and its queue are full", func() bool {
		before := n.metrics.Drops.Value(dropBackedUp)
		for range 300 {
			stuck.Send(make([]byte, 1170))
		}
		return n.metrics.Drops.Value(dropBackedUp) == before+300
	})
	roundTrip(t, n.join(t, transport.WebSocket, mint(clusterKey, "here", 0), dial.Options{}), []byte("again"))
	stuck.Close()
	await(t, stuck.Link.(*socketLink).conn.Done())
}

func TestABacklogArrivesWholeAndInOrderBeforeTheClose(t *testing.T) {
	n := startNode(t, "a")
	socket := must(bareSocket(t, n, ""))
	must(exchange(t, socket, openFrame()))
	must(exchange(t, socket, []byte("hello")))
	stuck, sent := await(t, n.accepted), uint32(0)
	for ; n.metrics.Drops.Value(dropBackedUp) == 0; sent++ {
		stuck.Send(binary.BigEndian.AppendUint32(make([]byte, sent%1000), sent))
	}
	// Bytes that the node never read would reset the connection.
	_ = socket.Write(t.Context(), websocket.MessageBinary, make([]byte, 2000))
	for i := range sent - 1 {
		if i == sent-100 {
			stuck.Close()
		}
		if _, frame, err := socket.Read(t.Context()); err != nil || len(frame) != int(i%1000+4) || binary.BigEndian.Uint32(frame[i%1000:]) != i {
			t.Fatalf("frame %d of %d has %d bytes: %v", i, sent-1, len(frame), err)
		}
	}
	if _, _, err := socket.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusNormalClosure {
		t.Errorf("the socket ended with %v", err)
	}
}

func TestAClientThatStopsInMidFrameOrFloodsWithPingsBlocksNobody(t *testing.T) {
	n := startNode(t, "a")
	const ping, pings = "\x89\x80mask", 10_000
	for _, bytes := range []string{"\x82\xfe\x01", "\x89\x85maskab", strings.Repeat(ping, pings) + "\x88\x80mask"} {
		conn := must(net.Dial("tcp", strings.TrimPrefix(n.ws, "ws://")))
		defer conn.Close()
		must(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
			"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"+bytes))
		roundTrip(t, n.join(t, transport.WebSocket, mint(clusterKey, "here", 0), dial.Options{}), []byte("hello"))
		if strings.HasPrefix(bytes, ping) {
			answer, _ := io.ReadAll(conn)
			if pongs := strings.Count(string(answer), "\x8a\x00"); pongs < 10 || pongs > 60 { // It has 5 s at most.
				t.Errorf("%d pings got %d pongs", pings, pongs)
			}
		}
	}
}

func TestSocketsWithoutATokenAreLimited(t *testing.T) {
	n := startNode(t, "a", func(c *Config) { c.Settings.MaxPending = 1 })
	silent := must(bareSocket(t, n, ""))
	if _, err := bareSocket(t, n, ""); err == nil {
		t.Error("a second silent socket was let in")
	}
	_ = silent.CloseNow()
	eventually(t, "there is room again", func() bool { _, err := bareSocket(t, n, ""); return err == nil })
}
