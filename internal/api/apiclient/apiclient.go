// Package apiclient calls the control API with a key.
package apiclient

import (
	"net/http"
	"strings"

	"connectrpc.com/connect"

	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// Client reaches the services for matches, tickets and nodes on one node.
type Client struct {
	Matches rallyv1connect.MatchServiceClient
	Tickets rallyv1connect.TicketServiceClient
	Cluster rallyv1connect.ClusterServiceClient
}

// transport keeps enough idle connections that a burst of calls does not open one for each.
var transport = func() http.RoundTripper {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport
	}
	pooled := standard.Clone()
	pooled.MaxIdleConns, pooled.MaxIdleConnsPerHost = 512, 128
	return pooled
}()

// New returns a client for the node at a URL. A bare HOST:PORT means http.
func New(url, key string, options ...connect.ClientOption) *Client {
	if !strings.Contains(url, "://") {
		url = "http://" + url
	}
	return Over(bearer{key: key, client: &http.Client{Transport: transport}}, url, options...)
}

// Over returns a client on an HTTP client that adds the key itself.
func Over(web connect.HTTPClient, url string, options ...connect.ClientOption) *Client {
	return &Client{
		Matches: rallyv1connect.NewMatchServiceClient(web, url, options...),
		Tickets: rallyv1connect.NewTicketServiceClient(web, url, options...),
		Cluster: rallyv1connect.NewClusterServiceClient(web, url, options...),
	}
}

type bearer struct {
	key    string
	client *http.Client
}

func (b bearer) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+b.key)
	return b.client.Do(request)
}
