package store

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// maxDeparted bounds the former players by whom a match is found. Every node follows every record.
const maxDeparted = 1024

// PlayerHash stands for a player's id in a search.
func PlayerHash(playerID string) uint64 {
	digest := sha256.Sum256([]byte(playerID))
	return binary.LittleEndian.Uint64(digest[:])
}

// WithDeparted is a summary's departed players, after those of a former one.
func WithDeparted(former, next *storev1.Summary) []uint64 {
	departed := former.GetDeparted()
	for _, seat := range former.GetSeats() {
		if !slices.ContainsFunc(next.GetSeats(), func(kept *storev1.Seat) bool { return kept.GetPlayerId() == seat.GetPlayerId() }) {
			hash := PlayerHash(seat.GetPlayerId())
			departed = append(slices.DeleteFunc(slices.Clone(departed), func(other uint64) bool { return other == hash }), hash)
		}
	}
	return departed[max(len(departed)-maxDeparted, 0):]
}

// playersOf hashes all who have, or had, a seat.
func playersOf(summary *storev1.Summary) []uint64 {
	players := append(make([]uint64, 0, len(summary.GetDeparted())+len(summary.GetSeats())), summary.GetDeparted()...)
	for _, seat := range summary.GetSeats() {
		players = append(players, PlayerHash(seat.GetPlayerId()))
	}
	return players
}
