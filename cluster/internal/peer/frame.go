package peer

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// Format is written into every message. It rises only for a change that older releases would misread.
const Format = 1

const (
	lengthSize = 4
	// maxFrame leaves room for the largest save, with every seat's outbox.
	maxFrame = 128 << 20
	// readBuffer holds a tick's batch, so that most frames are decoded in place.
	readBuffer = 32 << 10
)

func appendFrame(frames []byte, m *peerv1.Message) []byte {
	m.Format = Format
	size := m.SizeVT()
	frames = slices.Grow(binary.BigEndian.AppendUint32(frames, uint32(size)), size)
	end := len(frames) + size
	// Encoding fails only if the buffer is too small.
	_, _ = m.MarshalToSizedBufferVT(frames[len(frames):end])
	return frames[:end]
}

// readFrame returns the next message's bytes, which are valid until the next read.
func readFrame(r *bufio.Reader) ([]byte, error) {
	length, err := take(r, lengthSize)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length)
	if size > maxFrame {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, maxFrame)
	}
	return take(r, int(size))
}

func take(r *bufio.Reader, size int) ([]byte, error) {
	if size > r.Size() {
		taken := make([]byte, size)
		_, err := io.ReadFull(r, taken)
		return taken, err
	}
	taken, err := r.Peek(size)
	if err != nil {
		return nil, err
	}
	_, err = r.Discard(size)
	return taken, err
}
