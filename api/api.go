// Package api calls a cluster's control API from Go. It links none of the server.
//
//	rally := api.New("http://127.0.0.1:7400", key)
//	created, err := rally.Matches.CreateMatch(ctx, connect.NewRequest(&rallyv1.CreateMatchRequest{Game: "arena"}))
package api

import (
	"connectrpc.com/connect"

	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// Client reaches the services of one node, or of a load balancer in front of many. It is safe for concurrent use.
type Client struct {
	Matches rallyv1connect.MatchServiceClient
	Tickets rallyv1connect.TicketServiceClient
	Cluster rallyv1connect.ClusterServiceClient
}

// New returns a client that sends an API key with each call. A bare HOST:PORT means http.
func New(url, key string, options ...connect.ClientOption) *Client {
	services := apiclient.New(url, key, options...)
	return &Client{Matches: services.Matches, Tickets: services.Tickets, Cluster: services.Cluster}
}
