package dev

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"path"
	"strings"

	"github.com/rally/rally/internal/api/lobby"
	"github.com/rally/rally/internal/node/web"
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
	site := c.site()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		upgrades := strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
		switch isWatch := site.Footer != "" && path.Base(r.URL.Path) == web.WatchFile; {
		case isWatch && upgrades:
			c.board.ServeHTTP(w, r)
		case isWatch:
			web.ServeWatch(w, r)
		case upgrades || strings.Contains(r.URL.Path, lobby.Path):
			balancer.ServeHTTP(w, r)
		case site.Has(r):
			site.ServeHTTP(w, r)
		default:
			pages.ServeHTTP(w, r)
		}
	})
}

// site is the studio's page, if it has one, and the browser client.
func (c *cluster) site() *web.Site {
	site := &web.Site{Files: c.options.Page}
	if c.options.Web != "" {
		site.Files = web.Folder(c.options.Web)
	}
	if c.options.Watch != nil {
		site.Footer = `<script type="module" src="` + web.WatchFile + `"></script>` + "\n"
	}
	return site
}

// livingNode is the first node if none is.
func (c *cluster) livingNode() *node {
	for _, n := range c.everyNode() {
		if n.serves() {
			return n
		}
	}
	return c.nodes[0]
}
