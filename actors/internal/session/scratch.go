package session

import (
	"sync"

	"github.com/rally/rally/internal/netcode/reliable"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// scratch is the space for handling one packet. Connections share a few, which stay in the cache,
// in place of keeping one each.
type scratch struct {
	decoder reliable.Decoder
	played  Played

	envelope wirev1.Envelope
	snapshot wirev1.Snapshot
	report   wirev1.InputReport
	body     []byte
	packet   [reliable.MaxEnvelope]byte
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func borrow() *scratch {
	work, _ := scratchPool.Get().(*scratch)
	return work
}

func (s *scratch) release() {
	if s.envelope.Seq != 0 || s.envelope.Snapshot != nil {
		// A panic left it half filled, and the next link must not send this one's data.
		return
	}
	scratchPool.Put(s)
}
