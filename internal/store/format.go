package store

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Format is written into every record. It rises only for a change that older releases would
// misread; a new field needs no new format.
const Format = 1

// StrictTicketFormat is for a ticket with data or attributes, which the first release would match
// without them.
const StrictTicketFormat = 2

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
	newest := uint32(Format)
	if _, isTicket := into.(*storev1.Ticket); isTicket {
		newest = StrictTicketFormat
	}
	if into.GetFormat() > newest {
		return fmt.Errorf("%w: %d", ErrNewerFormat, into.GetFormat())
	}
	return nil
}
