package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"iter"
	"slices"
	"strconv"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const (
	// pageBytes ends a page early, well before the 4 MB that gRPC clients accept.
	pageBytes = 2 << 20
	// fetchAhead is how many results are read from etcd at a time while a page fills. Each can take 128 KiB.
	fetchAhead = 32
	// maxVisits ends a page early too, since only its result has an ended match's labels.
	maxVisits = maxPage
)

// position orders matches. It never changes, so paging neither skips nor repeats a match.
type position struct {
	createdUnixMs int64
	id            string
}

func positionOf(match *storev1.Match) position {
	return position{match.GetCreatedUnixMs(), match.GetId()}
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.createdUnixMs, other.createdUnixMs), strings.Compare(p.id, other.id))
}

func (p position) token() string {
	return base64.RawURLEncoding.EncodeToString([]byte(strconv.FormatInt(p.createdUnixMs, 10) + " " + p.id))
}

func parsePageToken(token string) (position, error) {
	if token == "" {
		return position{}, nil
	}
	text, decodeErr := base64.RawURLEncoding.DecodeString(token)
	digits, id, _ := strings.Cut(string(text), " ")
	created, err := strconv.ParseInt(digits, 10, 64)
	if decodeErr != nil || err != nil || id == "" {
		return position{}, invalid("pageToken", "is not the nextPageToken of an earlier reply")
	}
	return position{created, id}, nil
}

// listed is a match that passed the filters. Live is its record, parked or not, and nil if it has ended.
type listed struct {
	position
	live *storev1.Match
}

// ListMatches implements MatchService.
func (s *Server) ListMatches(ctx context.Context, call *connect.Request[rallyv1.ListMatchesRequest]) (*connect.Response[rallyv1.ListMatchesResponse], error) {
	size, sizeErr := parsePageSize(call.Msg.GetPageSize())
	after, tokenErr := parsePageToken(call.Msg.GetPageToken())
	if err := cmp.Or(sizeErr, tokenErr, checkLength("playerId", call.Msg.GetPlayerId(), maxID),
		checkPairs("labels", call.Msg.GetLabels(), game.MaxLabels, game.MaxLabelKey, game.MaxLabelValue)); err != nil {
		return nil, err
	}
	if call.Msg.GetMinOpenSeats() < 0 {
		return nil, invalid("minOpenSeats", "is negative")
	}
	found, horizon, err := s.filter(ctx, call.Msg, after, size)
	if err != nil {
		return nil, err
	}
	reply, bytes := new(rallyv1.ListMatchesResponse), 0
	if horizon != nil {
		reply.NextPageToken = horizon.token()
	}
	var ended map[string]*storev1.Result
	for i, match := range found {
		if len(reply.Matches) == size || i == maxVisits || bytes > pageBytes {
			reply.NextPageToken = found[i-1].token()
			break
		}
		if i%fetchAhead == 0 {
			if ended, err = s.resultsOf(ctx, found[i:min(i+fetchAhead, len(found))]); err != nil {
				return nil, err
			}
		}
		status := cluster.Status{Result: ended[match.id]}
		if match.live != nil {
			status = s.options.Cluster.Listed(match.live)
		}
		if record := recordOf(status); record != nil && summaryFits(record.GetSummary(), call.Msg) {
			described := describe(status)
			reply.Matches, bytes = append(reply.Matches, described), bytes+proto.Size(described)
		}
	}
	return connect.NewResponse(reply), nil
}

// filter returns, in order, the matches after a position that a request asks for. With a horizon,
// it has looked no further than that.
func (s *Server) filter(ctx context.Context, request *rallyv1.ListMatchesRequest, after position, size int) (found []listed, horizon *position, _ error) {
	wanted := func(at position, game, node, region, queue string) bool {
		return at.compare(after) > 0 && cmp.Or(request.GetGame(), game) == game && cmp.Or(request.GetNode(), node) == node &&
			cmp.Or(request.GetRegion(), region) == region && cmp.Or(request.GetQueue(), queue) == queue
	}
	if err := s.options.Cluster.Sync(ctx); err != nil {
		return nil, nil, err
	}
	fits := func(match *storev1.Match) bool {
		return openSeats(match) >= request.GetMinOpenSeats() && summaryFits(match.GetSummary(), request) &&
			wanted(positionOf(match), match.GetGame(), match.GetOwnerName(), match.GetRegion(), match.GetQueue())
	}
	// The live ones are read first: a match that ends meanwhile is then found twice, not missed.
	live, parked := s.options.Cluster.Snapshot()
	if request.GetNode() == "" {
		var err error
		if found, horizon, err = pageOf(parked.After(ctx, request.GetPlayerId(), after.createdUnixMs, after.id), fits, size); err != nil {
			return nil, nil, err
		}
	}
	if request.GetIncludeEnded() && request.GetMinOpenSeats() == 0 {
		entries, err := s.options.Results.Entries(ctx)
		if err != nil {
			return nil, nil, err
		}
		player := store.PlayerHash(request.GetPlayerId())
		for i := range entries {
			entry := &entries[i]
			if request.GetPlayerId() != "" && !slices.Contains(entry.Players, player) {
				continue
			}
			if at := (position{entry.CreatedUnixMs, entry.MatchID}); wanted(at, entry.Game, entry.Node, entry.Region, entry.Queue) {
				found = append(found, listed{position: at})
			}
		}
	}
	for _, match := range live {
		if fits(match) {
			found = append(found, listed{positionOf(match), match})
		}
	}
	found = slices.DeleteFunc(found, func(match listed) bool { return horizon != nil && match.compare(*horizon) > 0 })
	slices.SortFunc(found, func(a, b listed) int { return a.compare(b.position) })
	return slices.CompactFunc(found, func(a, b listed) bool { return a.id == b.id }), horizon, nil
}

// pageOf reads parked matches until it has a page of those that fit, or has read enough for one call.
// If there are more, the horizon is the last that it read.
func pageOf(parked iter.Seq2[*storev1.Match, error], fits func(*storev1.Match) bool, size int) (found []listed, horizon *position, _ error) {
	var last position
	visits := 0
	for match, err := range parked {
		if err != nil {
			return nil, nil, err
		}
		if visits == maxVisits || len(found) == size && fits(match) {
			return found, &last, nil
		}
		if last, visits = positionOf(match), visits+1; fits(match) {
			found = append(found, listed{last, match})
		}
	}
	return found, nil, nil
}

func summaryFits(summary *storev1.Summary, request *rallyv1.ListMatchesRequest) bool {
	for key, value := range request.GetLabels() {
		if summary.GetLabels()[key] != value {
			return false
		}
	}
	player := request.GetPlayerId()
	return player == "" || slices.ContainsFunc(summary.GetSeats(), func(seat *storev1.Seat) bool { return seat.GetPlayerId() == player }) ||
		request.GetIncludeEnded() && len(summary.GetDeparted()) > 0 && slices.Contains(summary.GetDeparted(), store.PlayerHash(player))
}

func (s *Server) resultsOf(ctx context.Context, matches []listed) (map[string]*storev1.Result, error) {
	var ids []store.ResultID
	for _, match := range matches {
		if match.live == nil {
			ids = append(ids, store.ResultID{MatchID: match.id})
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	stored, _, err := s.options.Store.ReadResults(ctx, ids)
	ended := make(map[string]*storev1.Result, len(stored))
	for _, result := range stored {
		ended[result.ID().MatchID] = result.Result
	}
	return ended, err
}
