package api

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// The limits on a request. Sizes are in bytes.
const (
	maxBody   = 1 << 20
	MaxParams = 64 << 10

	maxID             = 128
	maxKey            = 256
	maxDepth          = 100
	maxAttributes     = 8
	maxAttributeName  = 64
	maxRegions        = 32
	maxSkill          = 1e12
	maxSpectatorDelay = 2 * time.Minute // The owner holds a feed of that length.
	defaultPage       = 100
	maxPage           = 1000
)

func invalid(field, format string, args ...any) error {
	return failure(connect.CodeInvalidArgument, "%s: %s", field, fmt.Sprintf(format, args...))
}

func checkLength(field, text string, limit int) error {
	if len(text) > limit {
		return invalid(field, "is %d bytes long, and the limit is %d", len(text), limit)
	}
	return nil
}

func checkID(field, id string) error {
	if id == "" {
		return invalid(field, "is required")
	}
	return checkLength(field, id, maxID)
}

func checkRange(field string, value int32, most int) error {
	if value < 0 || int(value) > most {
		return invalid(field, "is %d, and must be from 0 to %d", value, most)
	}
	return nil
}

// checkPlayers checks the length of a list, and that each element names a player of its own.
func checkPlayers[P interface{ GetPlayerId() string }](field string, players []P, least int) error {
	if len(players) < least || len(players) > game.MaxSeats {
		return invalid(field, "has %d players, and must have from %d to %d", len(players), least, game.MaxSeats)
	}
	seen := make(map[string]bool, len(players))
	for i, player := range players {
		id, at := player.GetPlayerId(), fmt.Sprintf("%s[%d].playerId", field, i)
		if err := checkID(at, id); err != nil {
			return err
		}
		if seen[id] {
			return invalid(at, "%q is listed twice", id)
		}
		seen[id] = true
	}
	return nil
}

func parseSeats(asked []*rallyv1.SeatRequest, least int) ([]*storev1.Seat, error) {
	if err := checkPlayers("seats", asked, least); err != nil {
		return nil, err
	}
	seats := make([]*storev1.Seat, len(asked))
	for i, seat := range asked {
		if err := checkRange(fmt.Sprintf("seats[%d].team", i), seat.GetTeam(), game.MaxSeats-1); err != nil {
			return nil, err
		}
		data, err := parseSeatData(fmt.Sprintf("seats[%d].data", i), seat.GetData())
		if err != nil {
			return nil, err
		}
		seats[i] = &storev1.Seat{PlayerId: seat.GetPlayerId(), Team: seat.GetTeam(), Data: data}
	}
	return seats, nil
}

// parseObject gives an object as JSON, or nothing for nil.
func parseObject(field string, object *structpb.Struct, limit int) ([]byte, error) {
	if object == nil {
		return nil, nil
	}
	encoded, err := MarshalJSON(object)
	if err != nil {
		return nil, invalid(field, "is not a JSON object")
	}
	return encoded, checkLength(field, string(encoded), limit)
}

// parseSeatData takes an empty object for no data, which any node can host.
func parseSeatData(field string, object *structpb.Struct) (string, error) {
	if len(object.GetFields()) == 0 {
		return "", nil
	}
	data, err := parseObject(field, object, game.MaxSeatData)
	return string(data), err
}

func parseLifetime(asked *rallyv1.Lifetime) (*logv1.Lifetime, error) {
	given := func(d *durationpb.Duration) *time.Duration {
		if d == nil {
			return nil
		}
		return new(d.AsDuration())
	}
	lifetime := cluster.Lifetime{
		SeatHold: given(asked.GetSeatHold()), SeatClaim: given(asked.GetSeatClaim()), KeepEmpty: given(asked.GetKeepEmpty()), ParkFor: given(asked.GetParkFor()),
	}
	if err := lifetime.Validate(); err != nil {
		return nil, failure(connect.CodeInvalidArgument, "lifetime.%s", err.Error())
	}
	return lifetime.Message(), nil
}

func checkPairs(field string, pairs map[string]string, most, keyLimit, valueLimit int) error {
	if len(pairs) > most {
		return invalid(field, "has %d entries, and the limit is %d", len(pairs), most)
	}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if key == "" || len(key) > keyLimit {
			return invalid(field, "a name has %d bytes, and must have from 1 to %d", len(key), keyLimit)
		}
		if err := checkLength(fmt.Sprintf("%s[%q]", field, key), pairs[key], valueLimit); err != nil {
			return err
		}
	}
	return nil
}

func parsePageSize(size int32) (int, error) {
	if size < 0 {
		return 0, invalid("pageSize", "is negative")
	}
	return min(cmp.Or(int(size), defaultPage), maxPage), nil
}

func checkTicket(request *rallyv1.CreateTicketRequest) error {
	if err := cmp.Or(checkLength("key", request.GetKey(), maxKey), checkID("queue", request.GetQueue()),
		checkPlayers("players", request.GetPlayers(), 1),
		checkPairs("attributes", request.GetAttributes(), maxAttributes, maxAttributeName, maxID)); err != nil {
		return err
	}
	for i, player := range request.GetPlayers() {
		if skill := player.GetSkill(); math.IsNaN(skill) || math.Abs(skill) > maxSkill {
			return invalid(fmt.Sprintf("players[%d].skill", i), "must be a number from %g to %g", -maxSkill, maxSkill)
		}
	}
	latencies := request.GetLatencies()
	if len(latencies) > maxRegions {
		return invalid("latencies", "has %d regions, and the limit is %d", len(latencies), maxRegions)
	}
	for _, region := range slices.Sorted(maps.Keys(latencies)) {
		if err := checkID("latencies: a region's name", region); err != nil {
			return err
		}
		if ms := latencies[region]; ms < 0 || math.IsNaN(ms) || math.IsInf(ms, 0) {
			return invalid(fmt.Sprintf("latencies[%q]", region), "must be a number of milliseconds, 0 or more")
		}
	}
	return nil
}

// digestOf is the same for equal requests, whether they came as JSON or as protobuf.
func digestOf(request proto.Message) []byte {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(request) // It has just been decoded.
	sum := sha256.Sum256(encoded)
	return sum[:]
}
