package replica

import "time"

const (
	// minWindow keeps a link of 1 Gbit/s busy, and is 2 ms of queue on it.
	minWindow = 256 << 10
	// maxWindow is about what a kernel lets one TCP connection have in flight.
	maxWindow = 4 << 20
	// queueTarget is how much longer than the best a round trip may take. It is over the wait of a
	// piece and its receipt for their writes, which is no sign of a queue.
	queueTarget = 5 * time.Millisecond
)

// window bounds the bytes of pieces that are on their way to one peer. An entry or a confirm waits
// behind all of them, so it grows only while it adds no delay, as LEDBAT's does. The zero value
// is the smallest, and knows nothing of the link.
type window struct {
	grown   int
	bestRTT time.Duration
}

func (w *window) size() int { return minWindow + w.grown }

// acknowledged takes the bytes that a receipt reports as new, and how many were on their way.
func (w *window) acknowledged(bytes, inFlight int, rtt time.Duration) {
	if w.bestRTT == 0 || rtt < w.bestRTT {
		w.bestRTT = rtt
	}
	switch {
	case rtt > w.bestRTT+queueTarget:
		w.grown = max(w.grown-bytes/4, 0)
	case inFlight+pieceSize > w.size():
		w.grown = min(w.grown+bytes/4, maxWindow-minWindow)
	}
}
