package web

import (
	"net/http"
	"net/netip"
	"net/url"
)

// ownPageOnly keeps other sites that are open in the developer's browser away from next. It checks
// the Host header too, because a site that points its own name at 127.0.0.1 counts as same-origin.
func ownPageOnly(next http.Handler) http.Handler {
	sameOrigin := http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isLoopback(r.Host) {
			http.Error(w, "open this page as localhost or 127.0.0.1", http.StatusForbidden)
			return
		}
		sameOrigin.ServeHTTP(w, r)
	})
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
