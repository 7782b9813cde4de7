package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// CreateMatch implements MatchService.
func (s *Server) CreateMatch(ctx context.Context, call *connect.Request[rallyv1.CreateMatchRequest]) (*connect.Response[rallyv1.CreateMatchResponse], error) {
	create, err := parseCreate(call.Msg)
	if err != nil {
		return nil, err
	}
	key := call.Msg.GetKey()
	status, err := s.createOnce(ctx, key, digestOf(call.Msg), create)
	if err != nil {
		return nil, err
	}
	match := recordOf(status)
	terms, err := s.keyedTerms(ctx, match, "create", key)
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&rallyv1.CreateMatchResponse{
		Match: describe(status), Seats: s.seatTokens(match.GetId(), terms, create.Seats...),
	}), nil
}

func parseCreate(request *rallyv1.CreateMatchRequest) (*cluster.MatchRequest, error) {
	seats, seatsErr := parseSeats(request.GetSeats(), 0)
	params, paramsErr := parseObject("params", cmp.Or(request.GetParams(), new(structpb.Struct)), MaxParams)
	lifetime, lifetimeErr := parseLifetime(request.GetLifetime())
	if err := cmp.Or(
		checkLength("key", request.GetKey(), maxKey), checkID("game", request.GetGame()), seatsErr,
		checkRange("maxSeats", request.GetMaxSeats(), game.MaxSeats), paramsErr, lifetimeErr,
		checkRange("gameVersion", request.GetGameVersion(), math.MaxInt32), checkLength("region", request.GetRegion(), maxID),
	); err != nil {
		return nil, err
	}
	if size := int(request.GetMaxSeats()); size > 0 && size < len(seats) {
		return nil, invalid("maxSeats", "is %d, which is fewer than the %d seats given", size, len(seats))
	}
	create := &cluster.MatchRequest{
		Game: request.GetGame(), GameVersion: uint32(request.GetGameVersion()), Region: request.GetRegion(),
		MaxSeats: uint32(request.GetMaxSeats()), Params: params, Lifetime: lifetime,
	}
	create.Seat(seats...)
	return create, nil
}

// createOnce takes the key in the transaction that writes the match, so a call that fails leaves
// its key unused, and of calls that race one wins and the others find its match.
func (s *Server) createOnce(ctx context.Context, key string, digest []byte, create *cluster.MatchRequest) (cluster.Status, error) {
	id := store.NewMatchID(key)
	if key == "" {
		return s.place(ctx, id, create)
	}
	earlier, err := s.options.Store.Creation(ctx, key)
	if err != nil {
		return cluster.Status{}, err
	}
	if earlier == nil {
		if create.SideWrites, err = s.options.Store.CreationWrites(id, digest); err != nil {
			return cluster.Status{}, err
		}
		status, err := s.place(ctx, id, create)
		if !errors.Is(err, cluster.ErrConflict) && !errors.Is(err, cluster.ErrNoRoom) {
			return status, err
		}
		var readErr error
		if earlier, readErr = s.options.Store.Creation(ctx, key); earlier == nil || readErr != nil {
			return cluster.Status{}, cmp.Or(readErr, err)
		}
	}
	if !bytes.Equal(earlier.GetDigest(), digest) {
		return cluster.Status{}, cluster.ErrKeyReused
	}
	return s.options.Cluster.Status(ctx, earlier.GetMatchId())
}

func (s *Server) place(ctx context.Context, id string, create *cluster.MatchRequest) (cluster.Status, error) {
	if fitToGame(create, s.options.Cluster.Members()) != nil {
		// This node may not have heard of the others yet.
		if err := s.options.Cluster.Sync(ctx); err != nil {
			return cluster.Status{}, err
		}
		if err := fitToGame(create, s.options.Cluster.Members()); err != nil {
			return cluster.Status{}, err
		}
	}
	match, err := s.options.Cluster.CreateMatch(ctx, id, create)
	return cluster.Status{Match: match}, err
}

// fitToGame names the field that no node could satisfy.
func fitToGame(create *cluster.MatchRequest, members []*storev1.Member) error {
	var names, regions []string
	var versions []uint32
	least, most := uint32(math.MaxUint32), uint32(0)
	for _, member := range members {
		for _, hosted := range member.GetGames() {
			names = append(names, hosted.GetName())
			if hosted.GetName() != create.Game {
				continue
			}
			versions = append(versions, hosted.GetVersion())
			if create.GameVersion != 0 && hosted.GetVersion() != create.GameVersion {
				continue
			}
			regions = append(regions, member.GetRegion())
			if create.Region == "" || member.GetRegion() == create.Region {
				least, most = min(least, hosted.GetMinSeats()), max(most, hosted.GetMaxSeats())
			}
		}
	}
	switch size := create.MaxSeats; {
	case len(members) == 0:
		return cluster.ErrUnavailable
	case len(versions) == 0:
		return invalid("game", "no node hosts %q; the games are %q", create.Game, distinct(names))
	case len(regions) == 0:
		return invalid("gameVersion", "no node hosts version %d; the versions are %v", create.GameVersion, distinct(versions))
	case most == 0:
		return invalid("region", "no node in %q hosts the game; its regions are %q", create.Region, distinct(regions))
	case len(create.Seats) > int(most):
		return invalid("seats", "has %d players, and the game takes at most %d", len(create.Seats), most)
	case size != 0 && (size < least || size > most):
		return invalid("maxSeats", "is %d, and the game takes from %d to %d", size, least, most)
	}
	return nil
}

func distinct[T cmp.Ordered](values []T) []T {
	slices.Sort(values)
	return slices.Compact(values)
}
