package replica

import (
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

const (
	// A drain moves its matches in about drainWaves waves, of at least leastWave. Each sees where the
	// last went, and also those of other nodes that are draining.
	drainWaves = 8
	leastWave  = 4
	// waveWait lets the clients of one wave resume before the next, whose handshakes would queue behind
	// theirs. A wave waits no longer than that, so that a stuck match holds up no other.
	waveWait = 250 * time.Millisecond
)

// waves paces a drain. Of the wave that started at began, left handovers have yet to begin.
type waves struct {
	size, left int
	began      time.Duration
	// From hurryAt on, neither a wave nor a handover waits for clients.
	hurryAt time.Duration
}

// Drain starts to hand every match to another node, now and as they come. For as long as it may be
// gentle, it gives up speed for shorter gaps in play.
func (n *Node) Drain(gentleFor time.Duration) {
	size := max(len(n.owners.items)/drainWaves, leastWave)
	n.draining, n.waves = true, waves{size: size, left: size, began: n.clock, hurryAt: n.clock + gentleFor}
	n.advanceAll()
}

func (n *Node) hurried() bool { return n.draining && n.clock >= n.waves.hurryAt }

func (n *Node) nextWave() {
	if w := &n.waves; n.handovers == 0 && n.hurried() || n.clock-w.began >= waveWait {
		w.left, w.began = w.size, n.clock
	}
}

// beginDrain begins the match's handover, if the node is draining and its turn has come.
func (o *Owner) beginDrain() bool {
	n := o.node
	if n.waves.left == 0 || !n.storeUp || n.handovers >= maxHandovers || o.mode != Running || o.result != nil || o.candidate != nil {
		return false
	}
	if n.clock < o.offerAgainAt && !n.hurried() {
		return false
	}
	p := o.chooseHeir()
	if p == nil {
		return false
	}
	n.waves.left--
	// With no room anywhere, the match goes over a limit rather than end.
	o.beginHandover(p, &peerv1.Terms{OnlyWithRoom: n.hasRoom(p)})
	return true
}
