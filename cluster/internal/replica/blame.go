package replica

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// A node's death says nothing about which of its matches, if any, caused it. A fatal error names its
// match, and is dealt with before the standby acts. For the deaths that leave no report, this file
// gathers evidence against one match at a time, in its record:
//
//   - After a takeover the match is on probation. The owner tells the standby before it runs a risky
//     tick, and again after. A death in between is a strike against that match alone.
//   - An owner whose memory keeps growing marks the match that accounts for it.
const (
	// quickDeath is how soon after a takeover a death may be the same fault again.
	quickDeath = 3 * time.Second
	// leakDeathLimit owners that were lost while the match leaked end it.
	leakDeathLimit = 2
	// suspectWait is how long a suspect waits for a standby before any of its game's code runs. By
	// then its neighbours have standbys too, and outlive another death.
	suspectWait = 5 * time.Second
)

// Probation tells which ticks an owner announces with Ledger.Stepping.
type Probation uint8

const (
	// NoProbation announces none.
	NoProbation Probation = iota
	// FirstCommands announces each seat's first commands, which are those that its client sends again.
	FirstCommands
	// FirstTicks adds every tick of the first ProbationTime, for a fault that needs no command.
	FirstTicks
)

// ProbationTime outlasts the ticks that a failover takes back, and the clients' return.
const ProbationTime = 2 * time.Second

func probationOf(suspicion *storev1.Suspicion) Probation {
	return Probation(min(suspicion.GetDeaths(), uint32(FirstTicks)))
}

func isSuspect(suspicion *storev1.Suspicion) bool {
	return suspicion.GetDeaths() > 1 || suspicion.GetStrikes() > 0
}

// awaitsReport holds back the takeover of a match that was stuck when its owner fell silent. A node that is
// short of CPU can take longer than the silence to die of a stack overflow, and to name the match.
func (c *logCopy) awaitsReport() bool {
	return c.stuckIn > c.log.Head() && !c.owner.disconnected && c.node.clock-c.owner.heard < reportWait
}

// suspicion is what the record says once this copy's owner is counted as lost. It is nil for nothing.
func (c *logCopy) suspicion() *storev1.Suspicion {
	n, former, next := c.node, c.record.GetSuspicion(), new(storev1.Suspicion)
	if former.GetLeaking() {
		next.LeakDeaths = former.GetLeakDeaths() + 1
	}
	// Silence is no death: a match must not be suspected because its nodes were slow.
	if c.owner.disconnected {
		age := n.clock - c.since
		next.Deaths = 1
		if age < quickDeath {
			next.Deaths += former.GetDeaths()
		}
		if c.stepping > c.log.Head() {
			next.Strikes = 1
			if age < n.settings.CrashWindow {
				next.Strikes += former.GetStrikes()
			}
		}
	}
	if proto.Size(next) == 0 {
		return nil
	}
	return next
}

// verdict says why a match must end, or is empty. The first death has no probation, so it is no strike.
func (s Settings) verdict(suspicion *storev1.Suspicion) string {
	switch {
	case int(suspicion.GetStrikes()) >= max(s.CrashLimit-1, 1):
		return crashLoop(suspicion)
	case suspicion.GetLeakDeaths() >= leakDeathLimit:
		return fmt.Sprintf("memory leak: %d nodes were lost while this match, and no other, filled their memory", suspicion.GetLeakDeaths())
	}
	return ""
}

func crashLoop(suspicion *storev1.Suspicion) string {
	return fmt.Sprintf("crash loop: %d nodes in a row died with this match, the last in the middle of its tick", suspicion.GetStrikes()+1)
}

func (n *Node) gameError(detail string) *storev1.Result {
	return &storev1.Result{Reason: storev1.EndReason_END_REASON_GAME_ERROR, Detail: detail, EndedUnixMs: n.wall.UnixMilli()}
}

// SetLeaking has the record say whether this match accounts for the growth of the node's memory.
func (o *Owner) SetLeaking(leaking bool) {
	o.leaking = leaking
	o.advance()
}

// HeldBytes is the memory in checkpoints, its own and copies. It comes and goes with matches, and is no leak.
func (n *Node) HeldBytes() uint64 {
	bytes := uint64(n.Counts().CheckpointBytes)
	for _, c := range n.copies.items {
		bytes += uint64(len(c.log.Checkpoint))
	}
	for _, p := range n.peers.items {
		bytes += p.assembling
	}
	return bytes
}

// acquitted reports whether the record counts a death that was none: the former owner has spoken since.
func (o *Owner) acquitted() bool {
	return o.record.GetSuspicion().GetDeaths() > 0 && o.former != nil && !o.former.disconnected
}

// updateSuspicion puts what the owner has found in a record that it is about to write.
func (o *Owner) updateSuspicion(next *storev1.Match) {
	if o.acquitted() {
		next.Suspicion.Deaths, next.Suspicion.Strikes = 0, 0
	}
	if next.GetSuspicion().GetLeaking() == o.leaking {
		return
	}
	if next.Suspicion == nil {
		next.Suspicion = new(storev1.Suspicion)
	}
	next.Suspicion.Leaking = o.leaking
}

// startRestored lets matches that were taken over load their games. None does until all have a
// standby or have waited long enough for one, since any of them may kill this node too.
func (n *Node) startRestored() {
	if n.restoring == 0 {
		return
	}
	calm := true
	for _, o := range n.owners.items {
		calm = calm && (o.mode != Restoring || o.settled())
	}
	for _, c := range n.copies.items {
		calm = calm && c.takeover.Write == nil
	}
	for _, o := range n.owners.values() {
		if o.mode == Restoring && o.result == nil && (calm || n.clock-o.since >= n.settings.standbyWait()) {
			o.startRestored()
		}
	}
}

func (o *Owner) startRestored() {
	suspicion := o.record.GetSuspicion()
	switch {
	case o.standby != nil || !isSuspect(suspicion) || o.acquitted():
		o.setMode(Running)
	case o.node.clock-o.since < suspectWait:
	case suspicion.GetStrikes() > 0:
		// With no standby to bear witness, another try could only take the other matches with it.
		o.End(o.record.GetSummary(), o.node.gameError(crashLoop(suspicion)))
	default:
		o.setMode(Running)
	}
}

// settled reports whether the match has a standby, or none is on its way.
func (o *Owner) settled() bool {
	return o.standby != nil || o.candidate == nil || o.node.clock-o.since >= o.node.settings.standbyWait()
}
