package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/selfsigned"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/lab/netsim/proxy"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/dial"
	"github.com/rally/rally/internal/transport/dial/wtdial"
	"github.com/rally/rally/internal/transport/wtconn"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// browser is a QUIC connection that does nothing by itself. Like today's browsers, it keeps no limits for a session.
type browser struct {
	*quic.Conn
	url    string
	client *webtransport.ClientConn
}

func connectQUIC(t *testing.T, n *node) (browser, error) {
	secure := &tls.Config{InsecureSkipVerify: true, NextProtos: []string{http3.NextProtoH3}}
	config := &quic.Config{EnableDatagrams: true, EnableStreamResetPartialDelivery: true, RequireStreamCreditRelease: true}
	conn, err := quic.DialAddr(t.Context(), strings.TrimPrefix(n.wt, "https://"), secure, config)
	if err != nil {
		return browser{}, err
	}
	t.Cleanup(func() { wtconn.Abort(conn) })
	return browser{conn, n.wt + "/any/path", must(new(webtransport.Transport).NewClientConn(conn))}, nil
}

func (b browser) session(t *testing.T, header http.Header) (*webtransport.Session, error) {
	_, session, err := b.client.Dial(t.Context(), b.url, header) //nolint:bodyclose // The session owns the body.
	return session, err
}

// openAsDocumented follows docs/transport.md, and returns the reply.
func openAsDocumented(session *webtransport.Session, open *wirev1.Open) *wirev1.OpenReply {
	stream, request := must(session.OpenStream()), must(open.MarshalVT())
	must(stream.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(request))), request...)))
	answer, reply := must(io.ReadAll(stream)), new(wirev1.OpenReply)
	if int(binary.BigEndian.Uint16(answer)) != len(answer)-2 || reply.UnmarshalVT(answer[2:]) != nil {
		panic("the reply is not a length and a message")
	}
	return reply
}

func seatedBrowser(t *testing.T, n *node) (browser, *webtransport.Session) {
	b := must(connectQUIC(t, n))
	session := must(b.session(t, nil))
	if reply := openAsDocumented(session, &wirev1.Open{Version: 1, Token: mint(clusterKey, "here", 0).Text()}); !opensLink(reply) {
		t.Fatal(reply)
	}
	return b, session
}

func echoes(t *testing.T, session *webtransport.Session, datagram string) {
	t.Helper()
	_ = session.SendDatagram([]byte(datagram))
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	if got, err := session.ReceiveDatagram(ctx); string(got) != datagram {
		t.Fatalf("echo of %q = %q, %v", datagram, got, err)
	}
}

func TestAWebTransportDatagramIsAnEnvelopeUnlessItIsTooLong(t *testing.T) {
	n := startNode(t, "a")
	_, session := seatedBrowser(t, n)
	if err := session.SendDatagram(make([]byte, 1171)); err != nil {
		t.Fatal(err)
	}
	echoes(t, session, "hello")
	echoes(t, session, "\x00")
	if heard, dropped := await(t, n.accepted).transcript(), n.metrics.Drops.Value(dropOversized); heard != "hello " || dropped != 1 {
		t.Errorf("the sink heard %q, and %d were too long", heard, dropped)
	}
}

func TestARefusedSessionIsToldAndThenClosed(t *testing.T) {
	t.Parallel()
	b := must(connectQUIC(t, startNode(t, "a")))
	if reply := openAsDocumented(must(b.session(t, nil)), &wirev1.Open{Version: 2}); reply.Status != wirev1.OpenStatus_OPEN_STATUS_WRONG_VERSION {
		t.Error(reply)
	}
	await(t, b.Context().Done())
}

func TestAnOpeningThatIsTooLongClosesTheSession(t *testing.T) {
	b, began := must(connectQUIC(t, startNode(t, "a"))), time.Now()
	must(must(must(b.session(t, nil)).OpenStream()).Write(binary.BigEndian.AppendUint16(nil, 8257)))
	await(t, b.Context().Done())
	if time.Since(began) >= openTimeout {
		t.Error("the server waited for the rest")
	}
}

func TestQUICConnectionsThatStallAreClosed(t *testing.T) {
	t.Parallel()
	n := startNode(t, "a")
	_, playing := seatedBrowser(t, n)
	echoes(t, playing, "early")
	noSession, noStream, halfOpen := must(connectQUIC(t, n)), must(connectQUIC(t, n)), must(connectQUIC(t, n))
	must(noStream.session(t, nil))
	must(must(must(halfOpen.session(t, nil)).OpenStream()).Write([]byte{0, 9, 1}))
	noEnvelope, _ := seatedBrowser(t, n)
	for _, b := range []browser{noSession, noStream, halfOpen, noEnvelope} {
		await(t, b.Context().Done())
		if _, closed := errors.AsType[*quic.ApplicationError](context.Cause(b.Context())); !closed {
			t.Error(context.Cause(b.Context()))
		}
	}
	echoes(t, playing, "late")
	eventually(t, "their places are free", func() bool { return n.tokenless.Load() == 0 && n.quic.connections.Load() == 1 })
}

func TestANodeHolds16384QUICConnectionsWithoutAToken(t *testing.T) {
	n := startNode(t, "a")
	n.tokenless.Add(16383)
	seatedBrowser(t, n)
	last := must(connectQUIC(t, n))
	if _, err := connectQUIC(t, n); err == nil || n.metrics.Drops.Value(dropHandshakeLimit) == 0 {
		t.Errorf("one more got %v", err)
	}
	wtconn.Abort(last.Conn)
	eventually(t, "the place is free", func() bool { return n.tokenless.Load() == 16383 })
	must(connectQUIC(t, n))
}

func TestANodeHolds65536QUICConnections(t *testing.T) {
	n := startNode(t, "a")
	n.quic.connections.Add(65535)
	seatedBrowser(t, n)
	if _, err := connectQUIC(t, n); err == nil || n.metrics.Drops.Value(dropLinkLimit) == 0 {
		t.Errorf("one more got %v", err)
	}
}

func TestBeyond500HandshakesASecondAQUICClientProvesItsAddress(t *testing.T) {
	n, unproven, began := startNode(t, "a"), 0, time.Now()
	for range 1000 {
		if !n.quic.transport.VerifySourceAddress(nil) {
			unproven++
		}
	}
	if refilled := int(500 * time.Since(began).Seconds()); unproven < 500 || unproven > 501+refilled {
		t.Errorf("%d passed", unproven)
	}
	strict := startNode(t, "b", func(c *Config) { c.Settings.CookieRate = 0 })
	seatedBrowser(t, strict)
	if strict.metrics.Drops.Value(dropNeedsCookie) == 0 {
		t.Error("it was not asked to")
	}
}

func TestAQUICConnectionMakesOneRequest(t *testing.T) {
	n := startNode(t, "a")
	b := must(connectQUIC(t, n))
	must(b.session(t, nil))
	if _, err := b.session(t, nil); err == nil {
		t.Error("a second session was opened")
	}
	await(t, b.Context().Done())

	response, err := must(connectQUIC(t, n)).client.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodGet, n.wt, nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusForbidden || n.metrics.Drops.Value(dropBadUpgrade) != 2 {
		t.Errorf("a plain GET got %s, and %d were counted", response.Status, n.metrics.Drops.Value(dropBadUpgrade))
	}
	if _, err := must(connectQUIC(t, n)).session(t, http.Header{"Cookie": {strings.Repeat("x", 17<<10)}}); err == nil {
		t.Error("17 KiB of headers were taken")
	}
}

func TestAQUICConnectionHasFewStreamsAndSmallBuffers(t *testing.T) {
	n := startNode(t, "a")
	b, session := seatedBrowser(t, n)
	if _, err := session.OpenStream(); err == nil {
		t.Error("a third bidirectional stream was opened")
	}
	opened, written := 0, 0
	for stream, err := session.OpenUniStream(); err == nil && opened < 100; stream, err = session.OpenUniStream() {
		_ = stream.SetWriteDeadline(time.Now().Add(20 * time.Millisecond))
		count, _ := stream.Write(make([]byte, 1<<20))
		opened, written = opened+1, written+count
	}
	// HTTP/3's control stream is the eighth.
	if opened != 7 || written > 48<<10 {
		t.Errorf("%d streams took %d bytes", opened, written)
	}
	echoes(t, session, "still here")
	if b.Context().Err() != nil {
		t.Error(context.Cause(b.Context()))
	}
}

func TestWebTransportTakesThePagesThatWebSocketDoes(t *testing.T) {
	open := startNode(t, "a")
	must(must(connectQUIC(t, open)).session(t, http.Header{"Origin": {"https://anywhere.test"}}))
	n := startNode(t, "b", func(c *Config) { c.Origins, c.Public.WS = []string{"*.example.com"}, "ws://[::1]:7401" })
	for origin, want := range map[string]bool{
		"": true, "https://Play.example.com": true, "http://[::1]:7401": true,
		"https://example.com.evil.test": false, "http://[::1]:8080": false, "null": false,
	} {
		if _, err := must(connectQUIC(t, n)).session(t, http.Header{"Origin": {origin}}); (err == nil) != want {
			t.Errorf("%q: %v", origin, err)
		}
	}
}

func TestAWebTransportClientThatStopsAcknowledgingBlocksNobody(t *testing.T) {
	t.Parallel()
	n := startNode(t, "a")
	between := must(proxy.Listen(proxy.Config{UDP: strings.TrimPrefix(n.wt, "https://")}))
	defer between.Close()
	roundTrip(t, n.join(t, transport.WebTransport, mint(clusterKey, "here", 0), dial.Options{
		Dial: func(context.Context, string, string) (net.Conn, error) { return net.Dial("udp", between.UDPAddr()) },
	}), []byte("hello"))
	between.SetDown(true, true)
	stuck := await(t, n.accepted)
	for range 1000 {
		stuck.Send(make([]byte, 1170))
	}
	if n.metrics.Drops.Value(dropBackedUp) == 0 {
		t.Error("over a megabyte is waiting")
	}
	roundTrip(t, n.join(t, transport.WebTransport, mint(clusterKey, "here", 0), dial.Options{}), []byte("again"))
	stuck.Close()
	await(t, stuck.Link.(*socketLink).conn.Done())
}

func TestAWebTransportClientChecksTheCertificate(t *testing.T) {
	stale := mint(clusterKey, "here", 0)
	stale.CertificateHashes = selfsigned.New(must(keyring.New(clusterKey)), selfsigned.MaxPeriod).Hashes(time.Now().AddDate(0, 0, -15))
	if _, err := startNode(t, "a").dial(t, transport.WebTransport, stale, dial.Options{}); !errors.Is(err, wtdial.ErrUnknownCertificate) {
		t.Errorf("with old hashes: %v", err)
	}

	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	n := startNode(t, "b", func(c *Config) { c.WebTransportTLS = &tls.Config{Certificates: issuer.TLS.Certificates} })
	trusting := dial.Options{TLS: &tls.Config{RootCAs: x509.NewCertPool()}}
	if _, err := n.dial(t, transport.WebTransport, stale, trusting); err == nil {
		t.Error("an untrusted certificate was accepted")
	}
	trusting.TLS.RootCAs.AddCert(issuer.Certificate())
	roundTrip(t, n.join(t, transport.WebTransport, stale, trusting), []byte("hello"))
}

func TestAMatchOnANodeWithoutWebTransportIsReachedThroughTheRelay(t *testing.T) {
	owner := startNode(t, "owner", func(c *Config) { c.Public = token.Endpoint{UDP: "b:1", WS: "ws://b"} })
	roundTrip(t, startNode(t, "entry").relayTo(owner).join(t, transport.WebTransport, mint(clusterKey, "here", 0), dial.Options{}), []byte("hello"))
}

func TestWebTransportAnswersFromTheAddressThatWasDialled(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has all of 127/8")
	}
	n := startNode(t, "a", func(c *Config) {
		c.WebTransport.Close()
		c.WebTransport = must(net.ListenUDP("udp", nil))
	})
	n.wt = "https://127.0.0.2" + n.wt[strings.LastIndex(n.wt, ":"):]
	roundTrip(t, n.join(t, transport.WebTransport, mint(clusterKey, "here", 0), dial.Options{}), []byte("hello"))
}
