package store

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
)

// Format is written into every record. It rises only for a change that older releases would
// misread; a new field needs no new format.
const Format = 1

// ErrNewerFormat marks a record that only a later release can read.
var ErrNewerFormat = errors.New("the record has a newer format")

// record is a stored message.
type record interface {
	proto.Message
	GetFormat() uint32
}

// encode returns the bytes to store. The record's format must be set.
func encode(from record) ([]byte, error) {
	value, err := proto.MarshalOptions{Deterministic: true}.Marshal(from)
	if err != nil {
		return nil, fmt.Errorf("encode a record: %w", err)
	}
	return value, nil
}

// decode reads a stored value. Unknown fields are kept, and survive being written back.
func decode(value []byte, into record) error {
	if err := proto.Unmarshal(value, into); err != nil {
		return fmt.Errorf("decode a record: %w", err)
	}
	if into.GetFormat() > Format {
		return fmt.Errorf("%w: %d", ErrNewerFormat, into.GetFormat())
	}
	return nil
}
