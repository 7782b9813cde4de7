package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/internal/sim/schema"
	"github.com/rally/rally/internal/sim/view"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// maxDifferences is as many as a person reads.
const maxDifferences = 12

// Differences are lines such as "players[2].gold: 40 before, 0 now".
type Differences []string

// String gives each its own line, below whatever comes before.
func (d Differences) String() string {
	var text strings.Builder
	for _, line := range d {
		text.WriteString("\n  " + line)
	}
	return text.String()
}

// CompareSaves gives the place of the first byte that differs, if the saves cannot be read.
func CompareSaves(before, now []byte) (found Differences) {
	if a, b := Save(before), Save(now); a != nil && b != nil {
		found.compare("", a, b)
	}
	if len(found) > 0 || slices.Equal(before, now) {
		return found
	}
	at := 0
	for at < min(len(before), len(now)) && before[at] == now[at] {
		at++
	}
	around := func(save []byte) []byte { return save[at:min(at+16, len(save))] }
	return Differences{fmt.Sprintf("the save, from byte %d: %x before, %x now", at, around(before), around(now))}
}

// CompareOutcomes takes what a game asked for in one tick. Either may be nil, as may the schema.
func CompareOutcomes(types *schema.Schema, before, now *logv1.Outcome) (found Differences) {
	found.compare("", outcome(types, before), outcome(types, now))
	return found
}

// CompareViews names entities by id.
func CompareViews(types *schema.Schema, before, now *view.View) (found Differences) {
	show := func(v *view.View) *structpb.Value {
		fields := map[string]*structpb.Value{}
		for e := range v.All {
			_, fields[fmt.Sprint("entity ", e.ID)] = entity(types, e.Data)
		}
		return structpb.NewStructValue(&structpb.Struct{Fields: fields})
	}
	found.compare("", show(before), show(now))
	return found
}

func outcome(types *schema.Schema, o *logv1.Outcome) *structpb.Value {
	fields := map[string]*structpb.Value{
		"nextRound": Value(o.GetNextRound()), "sleepUntil": Value(o.GetSleepUntil()), "removed": Value(fmt.Sprint(o.GetRemoved())),
		"ends": Value(o.GetEnding() != nil), "result": cmp.Or(JSON(o.GetEnding().GetData()), Value(nil)),
	}
	for i, event := range o.GetEvents() {
		_, fields[fmt.Sprintf("events[%d]", i)] = Message(cmp.Or(types, new(schema.Schema)).Events, event.Payload)
		fields[fmt.Sprintf("events[%d]'s seats", i)] = Value(fmt.Sprintf("%x%016x", event.SeatsHigh, event.SeatsLow))
	}
	for i, call := range o.GetCalls() {
		fields[fmt.Sprintf("calls[%d] to %s", i, call.Service)] = Bytes(call.Payload)
	}
	for i, reply := range o.GetReplies() {
		fields[fmt.Sprintf("replies[%d]", i)] = Bytes(reply.Payload)
	}
	for i, report := range o.GetReports() {
		fields[fmt.Sprintf("reports[%d]", i)] = JSON(report.Data)
	}
	for _, label := range o.GetLabels() {
		fields["label "+label.Key] = Value(label.Value)
	}
	return structpb.NewStructValue(&structpb.Struct{Fields: fields})
}

// compare takes nil for what one side lacks.
func (d *Differences) compare(path string, before, now *structpb.Value) {
	switch a, b := before.GetListValue(), now.GetListValue(); {
	case len(*d) > maxDifferences:
	case before.GetStructValue() != nil && now.GetStructValue() != nil:
		names := maps.Clone(before.GetStructValue().GetFields())
		maps.Copy(names, now.GetStructValue().GetFields())
		for _, name := range slices.Sorted(maps.Keys(names)) {
			d.compare(strings.TrimPrefix(path+"."+name, "."), before.GetStructValue().GetFields()[name], now.GetStructValue().GetFields()[name])
		}
	case a != nil && b != nil:
		for i := range max(len(a.Values), len(b.Values)) {
			d.compare(fmt.Sprintf("%s[%d]", path, i), element(a, i), element(b, i))
		}
	case proto.Equal(before, now):
	case len(*d) == maxDifferences:
		*d = append(*d, "and more")
	default:
		*d = append(*d, fmt.Sprintf("%s: %.200s before, %.200s now", Printable(path), brief(before), brief(now)))
	}
}

func element(list *structpb.ListValue, i int) *structpb.Value {
	if i < len(list.Values) {
		return list.Values[i]
	}
	return nil
}

func brief(value *structpb.Value) string {
	if value == nil {
		return "nothing"
	}
	return Text(value)
}
