package owner

import (
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// reports hands the results of rounds to the log, and writes down how far they are stored.
type reports struct {
	sim     *sim.Sim
	commits *commitQueue
	log     Log
	stored  uint64
}

// start hands reports over once the tick in progress has committed.
func (r *reports) start(made []*logv1.Report) {
	for _, report := range made {
		r.commits.onCommit(func() { r.log.Report(report) })
	}
}

// news tells whether the sim has yet to learn of a report that is stored.
func (r *reports) news() bool {
	open := r.sim.Reports()
	return r.stored > r.sim.LastReport() || len(open) > 0 && r.stored >= open[0].Number
}
