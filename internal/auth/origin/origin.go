// Package origin decides which web pages may use a node's public ports.
package origin

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// Admitted reports whether a request comes from no page, from a page of the host that it was sent to, or
// from one that matches a pattern such as "*.example.com" or "https://example.com". With no patterns, all are.
func Admitted(r *http.Request, patterns []string) bool {
	header := r.Header.Get("Origin")
	if header == "" || len(patterns) == 0 {
		return true
	}
	origin, err := url.Parse(strings.ToLower(header))
	return err == nil && (strings.EqualFold(origin.Host, r.Host) || slices.ContainsFunc(patterns, func(pattern string) bool {
		target := origin.Host
		if strings.Contains(pattern, "://") {
			target = origin.Scheme + "://" + origin.Host
		}
		matched, _ := path.Match(strings.ToLower(pattern), target)
		return matched
	}))
}
