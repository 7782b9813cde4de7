package sim

import (
	"slices"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// reports keeps the results of rounds until an entry says that they are stored, so that every owner
// of the match can store them.
type reports struct {
	// open is in order, and ends at last unless it is empty.
	open []*logv1.Report
	last uint64
}

// Reports lists those that are not known to be stored.
func (s *Sim) Reports() []*logv1.Report { return s.reports.open }

// LastReport is the number of the newest report, or 0.
func (s *Sim) LastReport() uint64 { return s.reports.last }

func (r *reports) add(made []*logv1.Report) {
	for _, report := range made {
		r.open, r.last = append(r.open, report), report.Number
	}
}

// stored may be told of a number above the last, by a match that has gone back. It is not used again.
func (r *reports) stored(number uint64) {
	r.open = slices.DeleteFunc(slices.Clone(r.open), func(report *logv1.Report) bool { return report.Number <= number })
	r.last = max(r.last, number)
}
