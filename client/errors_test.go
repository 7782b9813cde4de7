package client_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coder/websocket"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/auth/token"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func TestARefusedJoinTellsWhyTheMatchEnded(t *testing.T) {
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer socket.Close(websocket.StatusNormalClosure, "")
		over, _ := (&wirev1.OpenReply{Status: wirev1.OpenStatus_OPEN_STATUS_MATCH_OVER, EndReason: "lost"}).MarshalVT()
		_, _, _ = socket.Read(r.Context())
		_ = socket.Write(r.Context(), websocket.MessageBinary, over)
	}))
	defer node.Close()
	seat := token.Token{Sealed: []byte{1}, Endpoints: []token.Endpoint{{WS: "ws://" + node.Listener.Addr().String()}}}
	if _, err := client.Join(t.Context(), seat.Text()); !errors.Is(err, client.ErrMatchOver) || client.EndReason(err) != "lost" {
		t.Errorf("%v, with the reason %q", err, client.EndReason(err))
	}
	if reason := client.EndReason(client.ErrSeatGone); reason != "" {
		t.Errorf("another refusal has the reason %q", reason)
	}
}
