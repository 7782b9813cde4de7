package cluster

import (
	"slices"

	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// MatchRequest asks for a new match.
type MatchRequest struct {
	Game string
	// GameVersion is 0 for the newest that has room.
	GameVersion uint32
	// Region is empty for anywhere.
	Region string
	// MaxSeats is 0 for the game's limit.
	MaxSeats uint32
	Params   []byte
	// Seats are added with Seat, which numbers them.
	Seats []*storev1.Seat
	// Lifetime is nil for the game's own times.
	Lifetime *logv1.Lifetime
	// Queue, Skill and Attributes are set by the matchmaker, for backfill.
	Queue      string
	Skill      float64
	Attributes map[string]string
	// Room is set by the lobby.
	Room *storev1.Room
	// SideWrites commit with the match's record or not at all.
	SideWrites *storev1.Rider
}

// EmptiestOf is a Seat's team, for AddSeats, that stands for whichever of so many teams has the fewest
// players. Only the match can tell that without a race.
func EmptiestOf(teams int) int32 { return int32(-teams) }

// Seat adds players to the match, and fills in the index and grant that each will have.
func (r *MatchRequest) Seat(players ...*storev1.Seat) {
	for _, seat := range players {
		seat.Index = uint32(len(r.Seats))
		seat.Grant = uint64(sim.FirstGrant(seat.Index))
		r.Seats = append(r.Seats, seat)
	}
}

func (r *MatchRequest) message() *peerv1.Create {
	return &peerv1.Create{
		Game: r.Game, GameVersion: r.GameVersion, Region: r.Region, MaxSeats: r.MaxSeats, Params: r.Params,
		Seats: r.Seats, Queue: r.Queue, Skill: r.Skill, Room: r.Room, Rider: r.SideWrites, Lifetime: r.Lifetime, Attributes: r.Attributes,
	}
}

// needsOf lists the features without which a node would drop a part of a request.
func needsOf(request *peerv1.Create) []storev1.Feature {
	if request.GetLifetime() != nil || len(request.GetAttributes()) > 0 || hasData(request.GetSeats()) {
		return []storev1.Feature{storev1.Feature_FEATURE_MATCH_OPTIONS}
	}
	return nil
}

func hasData(seats []*storev1.Seat) bool {
	return slices.ContainsFunc(seats, func(seat *storev1.Seat) bool { return seat.GetData() != "" })
}
