// Package inspect shows a game's bytes to people: what a match holds, and how two states differ.
package inspect

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/internal/sim/schema"
)

// maxExact is the largest whole number that JSON's readers keep. A larger one is shown as a string.
const maxExact = 1 << 53

// Value converts what a schema or JSON decoded to.
func Value(decoded schema.Value) *structpb.Value {
	switch v := decoded.(type) {
	case bool:
		return structpb.NewBoolValue(v)
	case string:
		return structpb.NewStringValue(strings.ToValidUTF8(v, "?"))
	case int64, uint64, float64, json.Number:
		return number(fmt.Sprint(v))
	case []byte:
		return Bytes(v)
	case []schema.Value:
		list := &structpb.ListValue{Values: make([]*structpb.Value, len(v))}
		for i, element := range v {
			list.Values[i] = Value(element)
		}
		return structpb.NewListValue(list)
	case map[string]schema.Value:
		fields := make(map[string]*structpb.Value, len(v))
		for name, field := range v {
			fields[strings.ToValidUTF8(name, "?")] = Value(field)
		}
		return structpb.NewStructValue(&structpb.Struct{Fields: fields})
	}
	return structpb.NewNullValue()
}

func number(text string) *structpb.Value {
	value, err := json.Number(text).Float64()
	if whole := !strings.ContainsAny(text, ".eE"); err != nil || math.IsNaN(value) || math.IsInf(value, 0) || whole && math.Abs(value) >= maxExact {
		return structpb.NewStringValue(text)
	}
	return structpb.NewNumberValue(value)
}

// Bytes shows text as text, and anything else in hex.
func Bytes(data []byte) *structpb.Value {
	if utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }) {
		return structpb.NewStringValue(string(data))
	}
	return Value(map[string]schema.Value{"hex": hex.EncodeToString(data)})
}

// JSON is nil unless the data is that.
func JSON(data []byte) *structpb.Value {
	var decoded schema.Value
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if !json.Valid(data) || decoder.Decode(&decoded) != nil {
		return nil
	}
	return Value(decoded)
}

// Save is nil unless the save is typed, or JSON.
func Save(save []byte) *structpb.Value {
	if decoded, err := schema.DecodeSave(save); err == nil {
		return Value(decoded)
	}
	return JSON(save)
}

// Packed shows an input, or the body of an entity. The type may be nil.
func Packed(kind *schema.Field, data []byte) *structpb.Value {
	if kind != nil {
		if decoded, err := kind.DecodePacked(data); err == nil {
			return Value(decoded)
		}
	}
	return Bytes(data)
}

// Message shows a command or an event. Its type is nil unless it is among the given ones.
func Message(kinds []*schema.Field, payload []byte) (*schema.Field, *structpb.Value) {
	if kind, body := schema.MessageType(kinds, payload); kind != nil {
		if decoded, err := kind.DecodeTagged(body); err == nil {
			return kind, Value(decoded)
		}
	}
	return nil, Bytes(payload)
}

// NameOf is empty for nil.
func NameOf(kind *schema.Field) string { return cmp.Or(kind, new(schema.Field)).Name }

// Text is a value as JSON on one line, with nothing in it that a terminal would act on.
func Text(value *structpb.Value) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value.AsInterface()) // Value lets through nothing that JSON lacks.
	return Printable(strings.TrimSuffix(text.String(), "\n"))
}

// Printable escapes what could move a cursor, or turn the text around.
func Printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&shown, `\u%04x`, r)
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
