//go:build unix

package stage

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"

	"github.com/coder/websocket"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// NewFutureNetwork is NewNetwork, but raises the protocol version of whatever opens a link. So the refusal is a real node's.
func (s *Scene) NewFutureNetwork() *Network {
	node := s.Cluster.Nodes[0]
	sockets := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = raiseOpen(w, r, "ws://"+node.WS) // The client dials again.
	}))
	s.Cleanup(sockets.Close)
	datagrams, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	s.Must(err)
	s.Cleanup(func() { _ = datagrams.Close() })
	target, err := net.ResolveUDPAddr("udp", node.UDP)
	s.Must(err)
	go raiseInits(datagrams, target)
	return newNetwork(s, "", datagrams.LocalAddr().String(), sockets.Listener.Addr().String())
}

// raiseOpen carries a WebSocket's first frame each way.
func raiseOpen(w http.ResponseWriter, r *http.Request, nodeURL string) error {
	client, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return err
	}
	defer client.Close(websocket.StatusNormalClosure, "")
	var open wirev1.Open
	_, frame, err := client.Read(r.Context())
	if err = errors.Join(err, open.UnmarshalVT(frame)); err != nil {
		return err
	}
	open.Version++
	frame, _ = open.MarshalVT() // Encoding these fields cannot fail.

	node, _, err := websocket.Dial(r.Context(), nodeURL, nil) //nolint:bodyclose // The library closes it.
	if err != nil {
		return err
	}
	defer node.CloseNow() //nolint:errcheck // Nothing depends on it.
	if err := node.Write(r.Context(), websocket.MessageBinary, frame); err != nil {
		return err
	}
	if _, frame, err = node.Read(r.Context()); err != nil {
		return err
	}
	return client.Write(r.Context(), websocket.MessageBinary, frame)
}

// raiseInits carries datagrams until the socket closes. An answer finds its client by the id in its header.
func raiseInits(socket *net.UDPConn, node *net.UDPAddr) {
	const versionAt, idAt, headerSize = 1, 2, 10
	clients := map[string]*net.UDPAddr{}
	packet := make([]byte, 2048)
	for {
		size, from, err := socket.ReadFromUDP(packet)
		id, to := string(packet[idAt:headerSize]), node
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil || size < headerSize:
			continue
		case from.Port == node.Port:
			to = clients[id]
		default:
			clients[id] = from
			packet[versionAt] += 1 << 4
		}
		_, _ = socket.WriteToUDP(packet[:size], to)
	}
}
