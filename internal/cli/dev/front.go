package dev

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/rally/rally/internal/api/lobby"
)

// frontDoor is the cluster's load balancer. It passes the lobby's calls and WebSockets to a node that
// is up, so that one URL outlives them all, and leaves the rest to the pages.
func (c *cluster) frontDoor(pages http.Handler) http.Handler {
	balancer := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", c.livingNode().players },
		// A node closes idle connections, and a call on one that it has just closed would fail.
		Transport: &http.Transport{DisableKeepAlives: true},
		ErrorLog:  slog.NewLogLogger(c.options.Log.Handler(), slog.LevelDebug),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, lobby.Path) || strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
			balancer.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})
}

// livingNode is the first node if none is.
func (c *cluster) livingNode() *node {
	for _, n := range c.nodes {
		if n.serves() {
			return n
		}
	}
	return c.nodes[0]
}
