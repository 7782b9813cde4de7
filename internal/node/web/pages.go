// Package web serves the pages that are built into the binary: the operator's console, on every
// node, the browser client beside a studio's own page, and the arena, under rally dev alone. Their sources are in the repository's web folder.
package web

import (
	"embed"
	"net/http"
	"net/url"
	"path"
	"strings"
)

//go:embed dist
var built embed.FS

// ConsolePath is where to mount Console on the API port.
const ConsolePath = "/console/"

// contentPolicy keeps a page to its own files. Game sockets may be on any node's public address.
const contentPolicy = "default-src 'self'; connect-src 'self' ws: wss: https:; img-src 'self' data:; " +
	"frame-ancestors 'none'; base-uri 'none'; form-action 'none'"

// Console serves the console's files under ConsolePath. They hold no data: the page asks for an
// API key, and gets all that it shows from the API with that key.
func Console() http.Handler {
	return http.StripPrefix(strings.TrimSuffix(ConsolePath, "/"), page("console"))
}

// ToConsole redirects from / or /console. Its Location is relative, which that of http.Redirect never
// is, so that it stays within a proxy's path prefix.
func ToConsole(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Location", "."+ConsolePath)
	w.WriteHeader(http.StatusFound)
}

// ConsoleURL is a link that opens the console already signed in. The key rides in the fragment,
// which browsers do not send.
func ConsoleURL(api, key string) string {
	return strings.TrimSuffix(api, "/") + ConsolePath + "#" + url.Values{"key": {key}}.Encode()
}

// page serves the files of one built page.
func page(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
			return
		}
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-cache")
		http.ServeFileFS(w, r, built, path.Join("dist", name, path.Clean("/"+r.URL.Path)))
	})
}
