package replica

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// The limits of package peer.
const (
	simMaxFrame   = 128 << 20
	simMaxBacklog = 64 << 20
)

// saveShape is what follows the state in a match's saves. It depends on the state alone, so that a
// restored checkpoint can be checked byte for byte.
type saveShape struct {
	size int
	// churn makes each save unlike the last. Otherwise the state shifts it, and changes a few bytes.
	churn bool
	// fickle leaves one save in three with no more than its state.
	fickle bool
}

var simNoise = sync.OnceValue(func() []byte {
	noise := make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return noise
})

func (s saveShape) save(state uint64) []byte {
	save := binary.BigEndian.AppendUint64(nil, state)
	if s.size == 0 || s.fickle && state%3 == 0 {
		return save
	}
	if s.churn {
		return append(save, simNoise()[state%uint64(len(simNoise())-s.size):][:s.size]...)
	}
	save = slices.Concat(save, make([]byte, state%50), simNoise()[:s.size])
	save[8+state%uint64(s.size)]++
	return save
}

func (w *world) checkSave(id string, save []byte) {
	if !bytes.Equal(save, w.saves.save(binary.BigEndian.Uint64(save))) {
		w.failf("promise broken: %s was restored from a checkpoint that it never made", id)
	}
}

// drawSaves gives half of the seeds large saves, and a few of those more than a window on slow links.
func (w *world) drawSaves() {
	switch size := w.rand.IntN(12); {
	case size == 0:
		w.saves.size, w.linkRate = minWindow+2*pieceSize, 4<<20
	case size < 6:
		w.saves.size = maxInline + w.rand.IntN(3*pieceSize)
	}
	w.saves.churn, w.saves.fickle = w.rand.IntN(3) == 0, w.rand.IntN(3) == 0
	// A released peer is sent whole checkpoints, and those of many matches would fill a thin link.
	w.someReleased = w.rand.IntN(3) == 0 && w.linkRate == 0
}

func (w *world) drawFeatures() []storev1.Feature {
	if w.someReleased && w.rand.IntN(2) == 0 {
		return nil
	}
	return Features()
}

// traffic is what the links have carried.
type traffic struct {
	bytes int
	// longestQueue is the longest that an entry, a confirm or a heartbeat has waited for its link.
	longestQueue time.Duration
}

// transmit gives a message its time on the link. It reports false for one that the network would drop.
func (l *simLink) transmit(to *simNode, m *peerv1.Message) bool {
	w, size := to.world, m.SizeVT()
	inPieces := m.Kind == peerv1.Kind_KIND_PIECE || m.Kind == peerv1.Kind_KIND_OFFER && len(m.Data) == 0
	if inPieces && !Supports(to.member, storev1.Feature_FEATURE_CHECKPOINT_PIECES) {
		w.failf("a released node was sent %v", m.Kind)
	}
	queue := max(l.busyUntil-w.now, 0)
	if size > simMaxFrame || queue.Seconds()*w.linkRate > simMaxBacklog {
		return false
	}
	w.traffic.bytes += size
	if w.linkRate > 0 {
		l.busyUntil = w.now + queue + time.Duration(float64(size)/w.linkRate*float64(time.Second))
	}
	switch m.Kind {
	case peerv1.Kind_KIND_ENTRY, peerv1.Kind_KIND_CONFIRM, peerv1.Kind_KIND_PING, peerv1.Kind_KIND_PONG:
		w.traffic.longestQueue = max(w.traffic.longestQueue, queue)
	case peerv1.Kind_KIND_PIECE:
		w.seen[map[bool]string{true: "delta", false: "whole piece"}[m.Piece.Delta]]++
		if w.rarely(20) {
			// It stands for a receiver that has no room, or not the base.
			m.Piece.CheckpointSize = maxCheckpoint + 1
		}
	case peerv1.Kind_KIND_RECEIPT:
		w.seen[m.Receipt.State.String()]++
	}
	return true
}

func (n *simNode) Uptime() time.Duration { return n.world.now }

func (n *simNode) Offload(work, done func()) {
	work()
	n.after(n.world.latency(50), done)
}

// checkTransfers follows a calm. Every standby has a recent checkpoint, and no sum has drifted.
func (w *world) checkTransfers() {
	for _, n := range w.living() {
		frozen, assembling := 0, map[*peer]uint64{}
		for _, o := range n.owners.items {
			if o.handover != nil {
				frozen += o.handover.weight
			}
		}
		for _, c := range n.copies.items {
			if c.named() && len(c.log.Entries) > 60 {
				w.failf("no progress: the standby of %s would replay %d ticks", c.id, len(c.log.Entries))
			}
			if c.assembly != nil {
				assembling[c.owner] += c.assembly.reserved
			}
		}
		for _, p := range n.peers.items {
			inFlight := 0
			for _, t := range p.lane.transfers {
				inFlight += t.sent - t.held
			}
			if inFlight != p.lane.inFlight || assembling[p] != p.assembling || frozen != n.frozenBytes {
				w.failf("%s counts %d bytes in flight for %d, %d assembling for %d, and %d frozen for %d",
					n.member.Name, p.lane.inFlight, inFlight, p.assembling, assembling[p], n.frozenBytes, frozen)
			}
		}
	}
}
