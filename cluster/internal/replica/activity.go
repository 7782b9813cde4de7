package replica

import "time"

// activityEvery is the span over which a match's entries are counted. A change costs a write to etcd.
const activityEvery = 5 * time.Second

// activity tells a match that sleeps most of the time, and should count for little in its node's load.
type activity struct {
	asleep bool
	// head was the log's at the start of the span, if that is counted.
	head     uint64
	counting bool
}

func (n *Node) sampleActivity() {
	if n.clock < n.nextActivity {
		return
	}
	n.nextActivity = n.clock + activityEvery
	for _, o := range n.owners.items {
		a, head := &o.activity, o.ledger.head()
		ticks := uint64(Hosted(n.self, o.record.GetGame()).GetTickRate()) * uint64(activityEvery/time.Second)
		if entries := head - a.head; a.counting && o.mode == Running {
			// The gap between the two shares keeps a match from going to and fro.
			a.asleep = entries*10 < ticks || a.asleep && entries*4 < ticks
		}
		a.head, a.counting = head, o.mode == Running
	}
}
