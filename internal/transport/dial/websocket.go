package dial

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"

	"github.com/coder/websocket"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport/wsconn"
)

// WebSocket opens a link. Once it has returned, ctx has no effect on the link.
func WebSocket(ctx context.Context, url string, seat token.Token, options Options) (Conn, error) {
	web := &http.Transport{DialContext: options.dialEach, TLSClientConfig: options.TLS, Proxy: http.ProxyFromEnvironment}
	defer web.CloseIdleConnections()
	var raw net.Conn
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { raw = got.Conn }})
	socket, _, err := websocket.Dial(traced, url, &websocket.DialOptions{HTTPClient: &http.Client{Transport: web}}) //nolint:bodyclose // The socket owns the body.
	if err != nil {
		return nil, err
	}
	return On(ctx, webSocket{wsconn.New(socket, raw)}, seat, options.StandbyID)
}

// dialEach does not wait for an address that is silent, as a net.Dialer would before the next of its family.
func (o Options) dialEach(ctx context.Context, network, address string) (net.Conn, error) {
	connected := func(_ context.Context, socket net.Conn) (net.Conn, error) { return socket, nil }
	return Each(ctx, o, network, address, connected, func(socket net.Conn) { socket.Close() })
}

type webSocket struct{ *wsconn.Conn }

func (s webSocket) Open(ctx context.Context, request []byte) ([]byte, error) {
	if err := s.Send(request); err != nil {
		return nil, err
	}
	return s.ReceiveOpening(ctx)
}
