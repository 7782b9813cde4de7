package step

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// What a game may log and count. Nothing tells it of these limits, so they cannot change what it does.
const (
	// MaxLines may come at once. After that, LinesPerSecond.
	MaxLines       = 256
	LinesPerSecond = 20
	// maxLine bounds the bytes of a line's message, keys and values together, and maxFields its fields.
	maxLine   = 2 << 10
	maxFields = 32
	maxCounts = 64
)

var countName = regexp.MustCompile(`^[a-z0-9_.-]{1,64}$`)

func (t *tick) Log() *slog.Logger {
	if t.logger == nil {
		t.logger = slog.New(lineHandler{tick: t})
	}
	return t.logger
}

func (t *tick) notes() *logv1.Notes {
	if t.out.Notes == nil {
		t.out.Notes = new(logv1.Notes)
	}
	return t.out.Notes
}

func (t *tick) Count(name string, n int) {
	if !t.in.KeepsNotes || n == 0 {
		return
	}
	notes := t.notes()
	switch at := slices.IndexFunc(notes.Counts, func(c *logv1.Count) bool { return c.Name == name }); {
	case n > 0 && at >= 0:
		notes.Counts[at].Amount += uint64(n)
	case n > 0 && len(notes.Counts) < maxCounts && countName.MatchString(name):
		notes.Counts = append(notes.Counts, &logv1.Count{Name: name, Amount: uint64(n)})
	default:
		notes.Dropped++
	}
}

// lineHandler turns a record into text at once, since its values may be the game's own state.
type lineHandler struct {
	tick   *tick
	group  string
	fields []*logv1.Label
}

func (h lineHandler) Enabled(context.Context, slog.Level) bool { return h.tick.in.KeepsNotes }

func (h lineHandler) Handle(_ context.Context, record slog.Record) error {
	notes := h.tick.notes()
	if len(notes.Lines) >= h.tick.in.LinesLeft {
		notes.Dropped++
		return nil
	}
	fields := slices.Clip(h.fields)
	for attr := range record.Attrs {
		fields = appendField(fields, h.group, attr)
	}
	room := maxLine
	fit := func(text string) string {
		if len(text) > room {
			text = text[:room] + "…"
		}
		room = max(room-len(text), 0)
		return strings.ToValidUTF8(text, "?")
	}
	line := &logv1.Line{Level: int32(record.Level), Message: fit(record.Message)}
	for _, field := range fields[:min(len(fields), maxFields)] {
		if room > 0 {
			line.Fields = append(line.Fields, &logv1.Label{Key: fit(field.Key), Value: fit(field.Value)})
		}
	}
	notes.Lines = append(notes.Lines, line)
	return nil
}

func appendField(fields []*logv1.Label, group string, attr slog.Attr) []*logv1.Label {
	value := attr.Value.Resolve()
	if value.Kind() != slog.KindGroup {
		return append(fields, &logv1.Label{Key: group + attr.Key, Value: value.String()})
	}
	if attr.Key != "" {
		group += attr.Key + "."
	}
	for _, inner := range value.Group() {
		fields = appendField(fields, group, inner)
	}
	return fields
}

func (h lineHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.fields = appendField(slices.Clip(h.fields), h.group, slog.Attr{Value: slog.GroupValue(attrs...)})
	return h
}

func (h lineHandler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}
