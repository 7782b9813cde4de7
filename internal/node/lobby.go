package node

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/rally/rally/internal/api/lobby"
	"github.com/rally/rally/internal/node/web"
)

// settleLobby applies --open-lobby, and checks the lobby's settings against the rest of the node's.
func (n *Node) settleLobby() error {
	settings := &n.config.Lobby
	isQueue := func(name string) bool {
		_, known := n.config.Queues[name]
		return known
	}
	if n.options.OpenLobby && len(n.config.Queues) > 0 {
		// A name that is no queue's stays, so that the mistake shows before production.
		settings.Queues = slices.AppendSeq(settings.Queues, maps.Keys(n.config.Queues))
		settings.Guests = true
	}
	slices.Sort(settings.Queues)
	settings.Queues = slices.Compact(settings.Queues)
	return settings.Check(isQueue, len(n.keys.jwtSecrets()) > 0)
}

// settleSite chooses the page for the players' port.
func (n *Node) settleSite() error {
	if n.site.Files = n.options.Page; n.options.Web == "" {
		return nil
	}
	folder := web.Folder(n.options.Web)
	n.site.Files = folder
	return folder.Check()
}

// publicRoute finds what answers a request on the players' port that is no WebSocket, or returns nil.
func (n *Node) publicRoute(r *http.Request) http.Handler {
	if !strings.Contains(r.URL.Path, lobby.Path) {
		if n.site.Has(r) {
			return &n.site
		}
		return nil
	}
	if !n.config.Lobby.On() {
		return connectError(http.StatusNotImplemented, "unimplemented", "this node has no lobby: open some queues to players under lobby in its config file")
	}
	if p := n.parts.Load(); p != nil {
		return p.lobby
	}
	return connectError(http.StatusServiceUnavailable, "unavailable", "this node is starting")
}

// connectError is what gRPC and Connect clients can read, from any page.
func connectError(status int, code, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Headers", "*, Authorization")
		if r.Method == http.MethodOptions {
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, "{\"code\":%q,\"message\":%q}\n", code, message)
	}
}
