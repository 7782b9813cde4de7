package replica

import (
	"slices"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Report has the result of a round stored, after those given before it. Each is written in the swap
// that counts it in the record, so it is stored once however many owners are given it.
func (o *Owner) Report(report *storev1.Report) {
	last := o.record.GetReportsStored()
	if len(o.reports) > 0 {
		last = o.reports[len(o.reports)-1].GetMade().GetNumber()
	}
	if report.GetMade().GetNumber() > last {
		o.reports = append(o.reports, report)
		o.advance()
	}
}

func (o *Owner) storeReport() {
	next, report := o.draft(), o.reports[0]
	next.ReportsStored, o.wroteAt = report.GetMade().GetNumber(), o.node.clock
	o.write.start(o.node.env, Write{ID: next.GetId(), Revision: o.record.Revision, Next: next, Report: report})
}

func (o *Owner) forgetStoredReports() {
	o.reports = slices.DeleteFunc(o.reports, func(report *storev1.Report) bool {
		return report.GetMade().GetNumber() <= o.record.GetReportsStored()
	})
}
