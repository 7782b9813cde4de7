package replica

import (
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// follower is the owner's end of a stream: a standby, a candidate for standby, or an heir.
type follower struct {
	owner  *Owner
	peer   *peer
	stream uint64

	// confirmed counts only once hasLog is true.
	confirmed uint64
	hasLog    bool
	// target is the owner's head when the stream opened. Reaching it is catching up.
	target uint64
	// missing means that the peer has no such log. It may have taken the match, so the stream is
	// never repaired: only a change of the record lets commits go on.
	missing bool

	opened, progressed, probed, resent time.Duration
}

func (o *Owner) follow(p *peer, stream uint64) *follower {
	n := o.node
	n.engage(p)
	p.sending++
	f := &follower{owner: o, peer: p, stream: stream, target: o.log.Head(), opened: n.clock, progressed: n.clock, resent: -resendAfter}
	n.followers[stream] = f
	return f
}

// open starts a stream to a peer that the record does not name, and cannot come to name.
func (o *Owner) open(p *peer) *follower {
	f := o.follow(p, o.node.newStream())
	o.node.env.Send(p.id, &peerv1.Message{
		Kind: peerv1.Kind_KIND_OPEN, Stream: f.stream, MatchId: o.record.GetId(), Epoch: o.record.GetEpoch(),
		GameVersion: o.record.GetGameVersion(),
	})
	f.sendLog()
	return f
}

// sendLog sends all that the peer has not confirmed.
func (f *follower) sendLog() {
	log, from := &f.owner.log, f.confirmed
	if !f.hasLog || from < log.Base {
		from = log.Base
		f.send(peerv1.Kind_KIND_CHECKPOINT, log.Base, log.Checkpoint, from == log.Head())
	}
	for tick := from + 1; tick <= log.Head(); tick++ {
		f.send(peerv1.Kind_KIND_ENTRY, tick, log.Entries[tick-log.Base-1], tick == log.Head())
	}
}

func (f *follower) send(kind peerv1.Kind, tick uint64, data []byte, urgent bool) {
	if f != nil && !f.missing {
		f.owner.node.send(f.peer, kind, f.stream, tick, data, urgent)
	}
}

// close forgets the stream. With release, the peer is told to drop its log.
func (f *follower) close(release bool) {
	if f == nil {
		return
	}
	if release {
		f.owner.node.send(f.peer, peerv1.Kind_KIND_RELEASE, f.stream, 0, nil, false)
	}
	f.peer.sending--
	delete(f.owner.node.followers, f.stream)
}

func (f *follower) receive(m *peerv1.Message) {
	o, now := f.owner, f.owner.node.clock
	switch m.GetKind() {
	case peerv1.Kind_KIND_CONFIRM:
		if !f.reached(m.GetTick()) && m.GetTick() <= o.log.Head() {
			f.confirmed, f.hasLog, f.progressed = m.GetTick(), true, now
		}
		if f == o.standby && o.candidate == nil && o.handover == nil {
			o.commit()
			return
		}
	case peerv1.Kind_KIND_GAP:
		if now-f.resent >= resendAfter {
			f.resent = now
			f.sendLog()
		}
	case peerv1.Kind_KIND_MISSING:
		f.missing = true
	default:
		o.answered(f, m)
	}
	o.advance()
}

func (f *follower) reached(tick uint64) bool { return f.hasLog && f.confirmed >= tick }

// tend asks after a confirmation that is overdue, in case the last message either way was lost.
func (f *follower) tend() {
	if f == nil {
		return
	}
	now, head := f.owner.node.clock, f.owner.log.Head()
	if f.reached(head) {
		f.progressed = now
	} else if now-max(f.progressed, f.probed) >= retryAfter {
		f.probed = now
		f.send(peerv1.Kind_KIND_PROBE, head, nil, true)
	}
}

func (f *follower) failing() bool { return f.missing || f.owner.node.suspects(f.peer) || f.lagging() }

// lagging catches a peer that answers pings but does not keep up.
func (f *follower) lagging() bool {
	n := f.owner.node
	return n.clock-f.progressed >= n.patience(f.peer)*3/2 || f.owner.log.Head()-max(f.confirmed, f.target) > maxLag
}

// shun keeps a peer that failed a stream, but is not suspected, from being chosen again at once.
func (f *follower) shun() {
	if n := f.owner.node; !n.suspects(f.peer) {
		pause := retryAfter
		if f.lagging() {
			pause = shunFor
		}
		f.peer.shunnedUntil = max(f.peer.shunnedUntil, n.clock+pause)
	}
}
