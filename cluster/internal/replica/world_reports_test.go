package replica

import (
	"fmt"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// reportEvery is how many ticks a simulated round lasts.
const reportEvery = 25

// report hands over the rounds that have committed. Each owner begins with the first.
func (m *simMatch) report() {
	for m.node.world.reporting && m.reported < m.committed/reportEvery {
		m.reported++
		m.owner.Report(&storev1.Report{MatchId: m.id, Made: &logv1.Report{Number: m.reported}})
	}
}

// checkReports takes a write that wins. The record's count stands for the reports in etcd, so it
// must move with them alone.
func (w *world) checkReports(current Record, write Write) {
	stored := current.GetReportsStored()
	switch {
	case write.Report != nil:
		w.seen["report"]++
		if number := write.Report.GetMade().GetNumber(); number <= stored || write.Next.GetReportsStored() != number || number > stored+1 && w.era == 0 {
			w.failf("promise broken: report %d of %s follows report %d", number, write.ID, stored)
		}
	case write.Result.GetReason() == storev1.EndReason_END_REASON_FINISHED:
		if owed := write.Result.GetDetail(); fmt.Sprint(stored) != owed && !w.rewound[write.ID] && w.era == 0 {
			w.failf("promise broken: the result of %s follows report %d of %s", write.ID, stored, owed)
		}
	case write.Next != nil && write.Next.GetReportsStored() != stored:
		w.failf("promise broken: the count of the reports of %s went from %d to %d", write.ID, stored, write.Next.GetReportsStored())
	}
}
