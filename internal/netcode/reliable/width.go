package reliable

import (
	"slices"
	"time"
)

const (
	// strikesToCut can be few, since a mistake costs only a second packet for each envelope until the first trial.
	strikesToCut = 3
	maxStrikes   = 8
	// A trial that is lost may take a snapshot with it, so they grow rare.
	firstTrialWait, longestTrialWait = 250 * time.Millisecond, 16 * time.Second

	// A span of a blockage has at least this many runs of loss, and lasts at least this long.
	spanLosses = 8
	spanTime   = 2 * time.Second
	// blockedSpans in a row make it unlikely that the largest packets were lost by chance.
	blockedSpans = 2
)

// width finds out whether the path drops packets for their size, as RFC 8899 does, and so which to cut in halves.
type width struct {
	mayCut bool
	// strikes are the least sizes of whole large packets that were lost, in rising order. None as large has arrived since.
	strikes []uint16
	// judged is the last packet that strikeOverdue has looked at.
	judged uint64
	// trialWait is 0 while nothing is being cut.
	trialAt, trialWait time.Duration
}

func (w *width) strike(packet *sentPacket) {
	if !w.mayCut || packet.width <= SafeEnvelope || packet.struck {
		return
	}
	packet.struck = true
	at, _ := slices.BinarySearch(w.strikes, packet.width)
	w.strikes = slices.Insert(w.strikes, at, packet.width)
	w.strikes = w.strikes[:min(len(w.strikes), maxStrikes)]
}

func (w *width) arrived(size uint16) {
	if len(w.strikes) == 0 || size < w.strikes[0] {
		return
	}
	w.strikes = slices.DeleteFunc(w.strikes, func(strike uint16) bool { return strike <= size })
	if len(w.strikes) < strikesToCut {
		w.trialWait = 0
	}
}

// cuts decides for a large packet that is about to leave.
func (w *width) cuts(size uint16, now time.Duration) bool {
	if len(w.strikes) < strikesToCut || size < w.strikes[strikesToCut-1] {
		return false
	}
	trial := w.trialWait != 0 && now >= w.trialAt
	if trial || w.trialWait == 0 {
		w.trialWait = min(max(2*w.trialWait, firstTrialWait), longestTrialWait)
		w.trialAt = now + w.trialWait
	}
	return !trial
}

// strikeOverdue finds the losses that no gap will show, where all that is sent is large.
func (c *Conn) strikeOverdue(now time.Duration) {
	oldest, overdue := c.oldestSent(), now-c.RTO()
	for seq := max(c.width.judged+1, oldest); seq < c.nextSeq; seq++ {
		packet := c.sent.At(int(seq - oldest))
		if packet.at > overdue {
			return
		}
		if !packet.acked {
			c.width.strike(packet)
		}
		c.width.judged = seq
	}
}

// blockage finds a link whose largest packets never arrive while smaller ones do, where cutting is no remedy.
// Such a link would otherwise live on its heartbeats for ever.
type blockage struct {
	began time.Duration
	// arrived is the size of the span's largest packet to be acknowledged, and lost those of its largest
	// to be lost, in rising order. A 0 is a place that no loss has filled.
	arrived uint16
	lost    [spanLosses]uint16
	// spans counts those in a row in which all of lost were larger than arrived.
	spans int
}

// lose takes the first packet of each run of losses. The rest of an outage says nothing of sizes.
func (b *blockage) lose(size uint16, now time.Duration) {
	if size > b.lost[0] {
		b.lost[0] = size
		slices.Sort(b.lost[:])
	}
	if b.lost[0] == 0 || now < b.began+spanTime {
		return
	}
	next := blockage{began: now}
	if b.lost[0] > b.arrived {
		next.spans = b.spans + 1
	}
	*b = next
}

// Blocked reports whether the link is Dead because its path drops large packets.
func (c *Conn) Blocked() bool { return c.blockage.spans >= blockedSpans }

// weighLoss takes a packet that a gap has shown to be lost, before the loss estimate does.
func (c *Conn) weighLoss(packet *sentPacket, now time.Duration) {
	remedied := c.width.mayCut && packet.width > SafeEnvelope
	if !remedied && !c.loss.lastLost && !c.Blocked() {
		c.blockage.lose(packet.width, now)
		c.timedOut = c.timedOut || c.Blocked()
	}
}
