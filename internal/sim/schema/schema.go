// Package schema reads and checks a game's typed bytes by their description alone, without the
// game's own types. The server checks what clients send with it, and tools show any game's state.
//
// There are three encodings. Entities and inputs are packed: their fields stand in order, at fixed
// places where they can, and mean something only beside the schema of the same link. Commands and
// events are tagged by name, since one may be written under one version of a game and read under
// the next. A save is exact, and begins with its own description.
package schema

import (
	"errors"
	"fmt"
	"hash/crc32"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// MaxSize bounds an encoded schema.
	MaxSize = 16 << 10
	// MaxEntityTypes is what an entity's first byte can tell apart.
	MaxEntityTypes = 255
)

// ErrMalformed means that some bytes break off, or go on for too long.
var ErrMalformed = errors.New("the bytes do not fit the schema")

// Schema is a description that has been checked. It never changes. A nil Schema declares nothing.
type Schema struct {
	// Encoded is the wirev1.Schema, and Hash its CRC-32C, but never 0.
	Encoded []byte
	Hash    uint32

	Entities, Commands, Events []*Field
	// Input may be nil.
	Input *Field
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Parse reads an encoded wirev1.Schema, from any source, and keeps it.
func Parse(encoded []byte) (*Schema, error) {
	if len(encoded) > MaxSize {
		return nil, fmt.Errorf("the schema has %d bytes, over the limit of %d", len(encoded), MaxSize)
	}
	var described wirev1.Schema
	if err := described.UnmarshalVT(encoded); err != nil {
		return nil, fmt.Errorf("the schema is corrupt: %w", err)
	}
	if len(described.Entities) > MaxEntityTypes {
		return nil, fmt.Errorf("the schema has %d types of entity, over the limit of %d", len(described.Entities), MaxEntityTypes)
	}
	s := &Schema{Encoded: encoded, Hash: max(crc32.Checksum(encoded, castagnoli), 1)}
	var errs [4]error
	s.Entities, errs[0] = compileTypes(described.Entities)
	s.Commands, errs[1] = compileTypes(described.Commands)
	s.Events, errs[2] = compileTypes(described.Events)
	if described.Input != nil {
		s.Input, errs[3] = CompileType(described.Input)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return s, nil
}

func compileTypes(described []*wirev1.Field) (types []*Field, err error) {
	for _, one := range described {
		compiled, err := CompileType(one)
		if err != nil {
			return nil, err
		}
		types = append(types, compiled)
	}
	return types, checkTags(types)
}

// EntityType is nil for an entity of the game's own bytes. The rest of the data is packed.
func (s *Schema) EntityType(data []byte) *Field {
	if s == nil || len(data) == 0 || data[0] == 0 || int(data[0]) > len(s.Entities) {
		return nil
	}
	return s.Entities[data[0]-1]
}

// CheckInput passes an input that fits, or is empty, or any if none is declared.
func (s *Schema) CheckInput(input []byte) error {
	if s == nil || s.Input == nil || len(input) == 0 {
		return nil
	}
	return s.Input.CheckPacked(input)
}

// CheckCommand passes a command that fits, or any if none is declared.
func (s *Schema) CheckCommand(command []byte) error {
	if s == nil || len(s.Commands) == 0 {
		return nil
	}
	kind, body := MessageType(s.Commands, command)
	if kind == nil {
		return errors.New("the game has no such command")
	}
	_, err := kind.readTagged(body, true)
	return err
}
