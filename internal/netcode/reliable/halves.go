package reliable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"time"
)

const (
	// SafeEnvelope fits a datagram no longer than that of a handshake, which the path has carried.
	SafeEnvelope = 600

	firstHalf, secondHalf = 1, 2
	halfHeader            = 5
	maxHalf               = halfHeader + MaxEnvelope/2
	// maxWaitingHalves bounds those that wait for their other half. The oldest makes room.
	maxWaitingHalves = 32
)

// ErrBadHalf is returned for a half that is empty or too long.
var ErrBadHalf = errors.New("malformed half of an envelope")

// IsHalf tells a half from an envelope. Neither of its first bytes is a protobuf tag.
func IsHalf(packet []byte) bool {
	return len(packet) > 0 && (packet[0] == firstHalf || packet[0] == secondHalf)
}

// AllowHalves lets Emit cut envelopes, for a peer that joins them.
func (c *Conn) AllowHalves() { c.width.mayCut = true }

// Emit sends the packet that Pack has just made: whole, or in halves if the path seems to drop its size.
func (c *Conn) Emit(packet []byte, now time.Duration, send func([]byte)) {
	if len(packet) <= SafeEnvelope || !c.width.mayCut {
		send(packet)
		return
	}
	c.strikeOverdue(now)
	if !c.width.cuts(uint16(len(packet)), now) {
		send(packet)
		return
	}
	middle := len(packet) / 2
	c.sent.At(c.sent.Len() - 1).width = uint16(halfHeader + len(packet) - middle)
	c.budget.spend(packetOverhead + 2*halfHeader)
	half := make([]byte, 0, maxHalf)
	for i, data := range [2][]byte{packet[:middle], packet[middle:]} {
		send(append(binary.BigEndian.AppendUint32(append(half, firstHalf+byte(i)), uint32(c.nextSeq-1)), data...))
	}
}

// Join takes a half, and returns the envelope once it has both.
func (c *Conn) Join(half []byte) ([]byte, error) {
	if len(half) <= halfHeader || len(half) > maxHalf {
		return nil, ErrBadHalf
	}
	found := slices.IndexFunc(c.halves, func(other []byte) bool { return bytes.Equal(other[1:halfHeader], half[1:halfHeader]) })
	if found < 0 {
		if len(c.halves) == maxWaitingHalves {
			c.halves = slices.Delete(c.halves, 0, 1)
		}
		c.halves = append(c.halves, bytes.Clone(half))
		return nil, nil
	}
	first, second := c.halves[found], half
	if first[0] == second[0] {
		return nil, nil
	}
	if first[0] == secondHalf {
		first, second = second, first
	}
	c.halves = slices.Delete(c.halves, found, found+1)
	return slices.Concat(first[halfHeader:], second[halfHeader:]), nil
}
