package api

import (
	"context"
	"errors"

	"connectrpc.com/connect"

	"github.com/rally/rally/cluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// ListNodes implements ClusterService.
func (s *Server) ListNodes(ctx context.Context, _ *connect.Request[rallyv1.ListNodesRequest]) (*connect.Response[rallyv1.ListNodesResponse], error) {
	nodes, err := s.nodes(ctx)
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&rallyv1.ListNodesResponse{Nodes: nodes}), nil
}

// DrainNode implements ClusterService.
func (s *Server) DrainNode(ctx context.Context, call *connect.Request[rallyv1.DrainNodeRequest]) (*connect.Response[rallyv1.DrainNodeResponse], error) {
	name := call.Msg.GetName()
	if name == "" {
		return nil, invalid("name", "is required")
	}
	// The list comes first, since this node may be the one that goes.
	nodes, err := s.nodes(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.options.Cluster.DrainNode(ctx, name); errors.Is(err, cluster.ErrNotFound) {
		return nil, failure(connect.CodeNotFound, "name: there is no node %.128q", name)
	} else if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		node.Draining = node.Draining || node.Name == name
	}
	return connect.NewResponse(&rallyv1.DrainNodeResponse{Nodes: nodes}), nil
}

func (s *Server) nodes(ctx context.Context) ([]*rallyv1.Node, error) {
	members, err := s.options.Cluster.Nodes(ctx)
	nodes := make([]*rallyv1.Node, len(members))
	for i, node := range members {
		member := node.Member
		nodes[i] = &rallyv1.Node{
			Name: member.GetName(), Draining: member.GetDraining(), Overloaded: member.GetOverloaded(), Unreachable: !node.Answered,
			Matches: int32(node.Matches), Standbys: int32(node.Standbys), MaxMatches: int32(member.GetMaxMatches()),
			Players: int32(node.Players), TickLatenessMs: rounded(node.TickLatenessMs), Cpu: rounded(node.CPU),
			Region: member.GetRegion(), Zone: member.GetZone(), Version: member.GetRelease(),
			PublicUdp: member.GetPublicUdp(), PublicWs: member.GetPublicWs(), PublicWebtransport: cluster.EndpointOf(member).WebTransport,
			StartTime: timestamp(member.GetStartedUnixMs()),
		}
		for _, hosted := range member.GetGames() {
			nodes[i].Games = append(nodes[i].Games, &rallyv1.GameVersion{Name: hosted.GetName(), Version: int32(hosted.GetVersion())})
		}
	}
	return nodes, err
}
