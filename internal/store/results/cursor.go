package results

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// cursor is a place in the order of results. Revisions repeat once etcd is restored, so it also says
// which history it is of. Its text is cREVISION.ERA.MATCH, or in the first release's form cREVISION.
type cursor struct {
	revision int64
	// era shows a restore that a running node saw.
	era int64
	// match is the checksum of the id of the result at that revision, or 0 for none. It shows a
	// restore that happened while no node ran.
	match uint32
	plain bool
}

func checksum(matchID string) uint32 { return crc32.ChecksumIEEE([]byte(matchID)) }

func (c cursor) String() string {
	if c.plain {
		return fmt.Sprintf("c%d", c.revision)
	}
	return fmt.Sprintf("c%d.%x.%x", c.revision, c.era, c.match)
}

func parseCursor(text string) (cursor, error) {
	numbers, ok := strings.CutPrefix(text, "c")
	parts := strings.Split(numbers, ".")
	plain := len(parts) == 1
	if plain {
		parts = append(parts, "0", "0")
	}
	if !ok || len(parts) != 3 {
		return cursor{}, ErrBadCursor
	}
	revision, revisionErr := strconv.ParseUint(parts[0], 10, 63)
	era, eraErr := strconv.ParseUint(parts[1], 16, 63)
	match, matchErr := strconv.ParseUint(parts[2], 16, 32)
	if revisionErr != nil || eraErr != nil || matchErr != nil {
		return cursor{}, ErrBadCursor
	}
	return cursor{int64(revision), int64(era), uint32(match), plain}, nil
}
