package store

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// AddReport stores a report, and swaps a record that is still at a revision for one that counts it.
func (s *Store) AddReport(ctx context.Context, revision int64, next *storev1.Match, report *storev1.Report) (Outcome, error) {
	record, err := encode(next)
	if err != nil {
		return Outcome{}, err
	}
	value, err := encode(report)
	if err != nil {
		return Outcome{}, err
	}
	known, err := s.known(ctx)
	if err != nil {
		return Outcome{}, err
	}
	id := next.GetId()
	key := s.key(kindMatches, id)
	return s.commit(settled(ctx), known, id, next, transaction{
		conditions: []clientv3.Cmp{changedAt(key, known.eras.toEtcd(revision))},
		then: []clientv3.Op{
			clientv3.OpPut(key, string(record)), clientv3.OpPut(s.key(kindReportsHead), ""),
			clientv3.OpPut(s.resultKey(ResultID{id, report.GetMade().GetNumber()}), string(value)),
		},
	})
}

func (s *Store) resultKey(id ResultID) string {
	if id.Report == 0 {
		return s.key(kindResults, id.MatchID)
	}
	return s.key(kindReports, id.MatchID, strconv.FormatUint(id.Report, 10))
}

// resultID is the reverse of resultKey.
func (s *Store) resultID(key []byte) ResultID {
	rest, isReport := strings.CutPrefix(string(key), s.prefixOf(kindReports))
	if !isReport {
		return ResultID{MatchID: lastID(key)}
	}
	escaped, digits, _ := strings.Cut(rest, "/")
	id, _ := url.PathUnescape(escaped)
	number, _ := strconv.ParseUint(digits, 10, 64)
	return ResultID{id, number}
}

// ResultID names a match's result, or one of its reports.
type ResultID struct {
	MatchID string
	// Report is the report's number, or 0 for the result.
	Report uint64
}

// String is the match's id, and after it a report's number.
func (id ResultID) String() string {
	if id.Report == 0 {
		return id.MatchID
	}
	return fmt.Sprintf("%s-%d", id.MatchID, id.Report)
}

// ResultOrReport has one of the two.
type ResultOrReport struct {
	Result *storev1.Result
	Report *storev1.Report
}

// ID names it.
func (r ResultOrReport) ID() ResultID {
	if r.Report != nil {
		return ResultID{r.Report.GetMatchId(), r.Report.GetMade().GetNumber()}
	}
	return ResultID{MatchID: r.Result.GetMatch().GetId()}
}

func decodeResult(id ResultID, value []byte) (ResultOrReport, error) {
	if id.Report != 0 {
		report := new(storev1.Report)
		return ResultOrReport{Report: report}, decode(value, report)
	}
	result := new(storev1.Result)
	return ResultOrReport{Result: result}, decode(value, result)
}
