package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rally/rally/internal/auth/tlsfiles"
	"github.com/rally/rally/internal/cli/dev/devfile"
)

const defaultAPI = "http://127.0.0.1:7400"

// APIFlags is embedded by every command that calls the control API.
type APIFlags struct {
	API        []string `name:"api" placeholder:"URL" help:"Control API of one or more nodes. The default is a running 'rally dev', or else http://127.0.0.1:7400."`
	APIKey     string   `name:"api-key" placeholder:"KEY" help:"API key. Prefer the variable: other users can see a command line."`
	APIKeyFile string   `name:"api-key-file" placeholder:"FILE" help:"File that holds the API key."`
	APICA      string   `name:"api-ca" placeholder:"FILE" help:"Certificates to trust for an https API, in place of the system's."`
}

// Target is where to send API calls: rallyv1connect.NewMatchServiceClient(target.HTTP, target.URLs[0]).
type Target struct {
	// URLs has at least one element.
	URLs []string
	Key  string
	// HTTP adds the key to each request. When a node cannot be reached it tries the other URLs.
	HTTP *http.Client
}

// Target resolves the flags, and falls back on a running `rally dev` for what they leave out.
func (f *APIFlags) Target() (Target, error) {
	target := Target{Key: strings.TrimSpace(f.APIKey)}
	for _, api := range f.API {
		normal, err := normalURL(api)
		if err != nil {
			return Target{}, err
		}
		target.URLs = append(target.URLs, normal)
	}
	if f.APIKeyFile != "" {
		data, err := os.ReadFile(f.APIKeyFile)
		if err != nil {
			return Target{}, fmt.Errorf("--api-key-file: %w", err)
		}
		target.Key, _, _ = strings.Cut(strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")), "\n")
		target.Key = strings.TrimSpace(target.Key)
	}
	if len(target.URLs) == 0 || target.Key == "" {
		target.fillFromDev()
	}
	if target.Key == "" {
		return Target{}, errors.New("no API key: set RALLY_API_KEY and --api, or start `rally dev`")
	}
	if len(target.URLs) == 0 {
		target.URLs = []string{defaultAPI}
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     30 * time.Second,
	}
	if f.APICA != "" {
		roots, err := tlsfiles.Roots(f.APICA)
		if err != nil {
			return Target{}, fmt.Errorf("--api-ca: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	target.HTTP = &http.Client{Transport: &apiTransport{next: transport, key: target.Key, urls: target.URLs}}
	return target, nil
}

// fillFromDev never sends a dev cluster's key to another address.
func (t *Target) fillFromDev() {
	for _, cluster := range devfile.Running() {
		apis := cluster.APIs()
		if slices.ContainsFunc(t.URLs, func(api string) bool {
			return !slices.Contains(apis, strings.Replace(api, "//localhost:", "//127.0.0.1:", 1))
		}) {
			continue
		}
		if len(t.URLs) == 0 {
			t.URLs = apis
		}
		t.Key = cmp.Or(t.Key, cluster.APIKey)
		return
	}
}

func normalURL(api string) (string, error) {
	api = strings.TrimSpace(api)
	if !strings.Contains(api, "://") {
		api = "http://" + api
	}
	parsed, err := url.Parse(api)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", fmt.Errorf("--api: %q is not a URL like %s", api, defaultAPI)
	}
	return strings.TrimRight(api, "/"), nil
}

type apiTransport struct {
	next http.RoundTripper
	key  string
	urls []string
}

// RoundTrip moves on only after a failed dial, when the request cannot have had any effect.
func (t *apiTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	own := slices.IndexFunc(t.urls, func(api string) bool { return strings.HasPrefix(request.URL.String(), api+"/") })
	if own < 0 {
		return t.next.RoundTrip(request)
	}
	path := strings.TrimPrefix(request.URL.String(), t.urls[own])
	attempt := request.Clone(request.Context())
	attempt.Header.Set("Authorization", "Bearer "+t.key)
	for tried := 1; ; tried++ {
		response, err := t.next.RoundTrip(attempt)
		failed, _ := errors.AsType[*net.OpError](err)
		if failed == nil || failed.Op != "dial" {
			return response, err
		}
		if tried == len(t.urls) || (request.Body != nil && request.GetBody == nil) {
			return nil, fmt.Errorf("no node answers (check --api, or start `rally dev`): %w", err)
		}
		attempt = attempt.Clone(request.Context())
		attempt.Host = ""
		if attempt.URL, err = url.Parse(t.urls[(own+tried)%len(t.urls)] + path); err != nil {
			return nil, err
		}
		if request.GetBody != nil {
			if attempt.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}
