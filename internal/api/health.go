package api

import (
	"context"
	"slices"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"

	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

var services = []string{
	rallyv1connect.MatchServiceName, rallyv1connect.TicketServiceName, rallyv1connect.ClusterServiceName, rallyv1connect.KeyServiceName,
}

// health gives the node's readiness as the health of each service.
type health func() bool

func (ready health) Check(_ context.Context, request *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if request.Service != "" && !slices.Contains(services, request.Service) {
		return nil, failure(connect.CodeNotFound, "service: no such service")
	}
	if !ready() {
		return &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}, nil
	}
	return &grpchealth.CheckResponse{Status: grpchealth.StatusServing}, nil
}
