package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/base/jsonnum"
)

// strictJSON is a connect.Codec. Unlike Connect's own it refuses unknown fields, and writes zero
// values such as team 0.
type strictJSON string

func (name strictJSON) Name() string { return string(name) }

func (strictJSON) Marshal(value any) ([]byte, error) {
	message, ok := value.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is not a protobuf message", value)
	}
	return MarshalJSON(message)
}

func (strictJSON) Unmarshal(data []byte, value any) error {
	message, ok := value.(proto.Message)
	if !ok {
		return fmt.Errorf("%T is not a protobuf message", value)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	strict := protojson.UnmarshalOptions{RecursionLimit: maxDepth}
	err := strict.Unmarshal(data, message)
	if err == nil {
		return jsonnum.Check("", data)
	}
	// protojson does not always say which field is wrong, so try each by itself.
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(data, &fields) // What is not an object has no fields to blame.
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		alone, _ := json.Marshal(map[string]json.RawMessage{name: fields[name]})
		if fieldErr := strict.Unmarshal(alone, message); fieldErr != nil {
			return fmt.Errorf("%.64s: %.200s", name, placeInJSON.ReplaceAllString(fieldErr.Error(), ""))
		}
	}
	return err
}

// placeInJSON matches the start of protojson's errors, up to the line and column.
var placeInJSON = regexp.MustCompile(`^.*?\(line \d+:\d+\): `)

// MarshalJSON writes a message as the API does, on one line.
func MarshalJSON(message proto.Message) ([]byte, error) {
	loose, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return nil, err
	}
	// protojson varies its spacing from build to build, on purpose.
	var compact bytes.Buffer
	err = json.Compact(&compact, loose)
	return compact.Bytes(), err
}
