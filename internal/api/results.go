package api

import (
	"context"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/store/results"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// ListResults implements MatchService.
func (s *Server) ListResults(ctx context.Context, call *connect.Request[rallyv1.ListResultsRequest]) (*connect.Response[rallyv1.ListResultsResponse], error) {
	size, err := parsePageSize(call.Msg.GetPageSize())
	if err != nil {
		return nil, err
	}
	var page results.Page
	feed := results.Feed(call.Msg.GetIncludeReports())
	switch {
	case !call.Msg.GetLatest():
		page, err = s.options.Results.After(ctx, feed, call.Msg.GetAfter(), size)
	case call.Msg.GetAfter() == "":
		page, err = s.options.Results.Latest(ctx, feed, size)
	default:
		err = invalid("latest", "cannot be combined with after")
	}
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&rallyv1.ListResultsResponse{Results: describePage(page), Cursor: page.Cursor}), nil
}

// WatchResults implements MatchService.
func (s *Server) WatchResults(ctx context.Context, call *connect.Request[rallyv1.WatchResultsRequest], stream *connect.ServerStream[rallyv1.WatchResultsResponse]) error {
	feed := results.Feed(call.Msg.GetIncludeReports())
	for cursor := call.Msg.GetAfter(); ; {
		page, err := s.options.Results.After(ctx, feed, cursor, defaultPage)
		if err != nil {
			return err
		}
		cursor = page.Cursor
		if err := stream.Send(&rallyv1.WatchResultsResponse{Results: describePage(page), Cursor: cursor}); err != nil {
			return err
		}
		idle, cancel := context.WithTimeout(ctx, keepAlive)
		s.options.Results.Await(idle, feed, cursor)
		cancel()
	}
}

func describePage(page results.Page) []*rallyv1.Result {
	described := make([]*rallyv1.Result, len(page.Results))
	for i, stored := range page.Results {
		if stored.Report != nil {
			described[i] = describeReport(stored)
		} else {
			described[i] = describeResult(stored.Result)
		}
	}
	return described
}
