package cluster

import (
	"github.com/rally/rally/internal/sim"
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
	// Queue and Skill are set by the matchmaker, for backfill.
	Queue string
	Skill float64
	// SideWrites commit with the match's record or not at all.
	SideWrites *storev1.Rider
}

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
		Seats: r.Seats, Queue: r.Queue, Skill: r.Skill, Rider: r.SideWrites,
	}
}
