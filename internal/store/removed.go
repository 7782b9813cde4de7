package store

import (
	"hash/crc32"
	"slices"
)

// maxRemoved bounds the removed players that a match's record remembers.
const maxRemoved = 32

// WithRemoved returns a summary's list of removed players, with some more. The oldest make room.
func WithRemoved(removed []uint32, playerIDs []string) []uint32 {
	removed = slices.Clone(removed)
	for _, id := range playerIDs {
		sum := PlayerChecksum(id)
		removed = append(slices.DeleteFunc(removed, func(other uint32) bool { return other == sum }), sum)
	}
	return removed[max(len(removed)-maxRemoved, 0):]
}

// PlayerChecksum stands for a player in that list, which every node holds a copy of.
func PlayerChecksum(playerID string) uint32 { return crc32.ChecksumIEEE([]byte(playerID)) }
