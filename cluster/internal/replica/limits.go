package replica

import "github.com/rally/rally/internal/sim"

// What a peer can make this node hold. No owner in good health comes near any of them.
const (
	// maxCopies bounds one peer's streams, and maxMatchID the name of each. A stream beyond them is
	// answered as missing.
	maxCopies  = 1 << 16
	maxMatchID = 1 << 10
	// maxLogEntries and maxLogBytes bound what follows a copy's checkpoint. It then confirms no more
	// until it has a newer one.
	maxLogEntries = 1 << 16
	maxLogBytes   = 512 << 20
	// maxCheckpoint bounds one checkpoint, and maxAssembling those that one peer has under way.
	maxCheckpoint = sim.MaxCheckpoint
	maxAssembling = 2 * maxCheckpoint
	// minPiece, which only a payload's last piece may be under, bounds the number of pieces.
	minPiece = 1 << 10
)

// add takes an entry, and reports false if it would leave a gap or there is no room for it.
func (c *logCopy) add(tick uint64, entry []byte) bool {
	if !c.log.empty() && tick == c.log.Head()+1 {
		if len(c.log.Entries) >= maxLogEntries || c.entryBytes+len(entry) > maxLogBytes {
			c.node.overLimit++
			return false
		}
		c.entryBytes += len(entry)
	}
	return c.log.add(tick, entry)
}

func (c *logCopy) rebase(tick uint64, checkpoint []byte) {
	c.log.rebase(tick, checkpoint)
	c.entryBytes = 0
	for _, entry := range c.log.Entries {
		c.entryBytes += len(entry)
	}
}
