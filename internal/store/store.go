// Package store keeps Rally's records in etcd. It uses nothing that etcd 3.4 lacks.
//
// A key is PREFIX/KIND/ID[/ID...], with each id escaped:
//
//	members/NODE    a Member, on the node's lease
//	matches/MATCH   a Match, while it is live
//	results/MATCH   a Result, written in the transaction that deletes the Match
//
// Each result has a transaction to itself, so its revision orders it among the others.
package store

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"
)

// Format is written into every record. It rises only for a change that older releases would
// misread; a new field needs no new format.
const Format = 1

// MaxOps is etcd's default limit on the operations of one transaction.
const MaxOps = 128

// ErrNewerFormat marks a record that only a later release can read.
var ErrNewerFormat = errors.New("the record has a newer format")

// Kind is a family of keys.
type Kind string

// The kinds that make up the cluster's state.
const (
	Members Kind = "members"
	Matches Kind = "matches"
	Results Kind = "results"
	// ResultsHead is one empty key, rewritten with each result to show the newest one's revision.
	ResultsHead Kind = "results-head"
)

// Store is one cluster's part of an etcd.
type Store struct {
	client *clientv3.Client
	prefix string
}

// New returns the store under a key prefix, such as "/rally". The caller closes the client.
func New(client *clientv3.Client, prefix string) *Store {
	return &Store{client: client, prefix: strings.TrimRight(prefix, "/") + "/"}
}

// Client is the connection to etcd.
func (s *Store) Client() *clientv3.Client { return s.client }

// Key names one record. No id can reach into another's key, since slashes are escaped.
func (s *Store) Key(kind Kind, ids ...string) string {
	key := s.prefix + string(kind)
	for _, id := range ids {
		key += "/" + url.PathEscape(id)
	}
	return key
}

// Prefix covers the keys that begin with a kind and the given whole ids.
func (s *Store) Prefix(kind Kind, ids ...string) string { return s.Key(kind, ids...) + "/" }

// LastID returns the id that a key ends in.
func LastID(key []byte) string {
	escaped := string(key)
	escaped = escaped[strings.LastIndexByte(escaped, '/')+1:]
	id, err := url.PathUnescape(escaped)
	if err != nil {
		return escaped
	}
	return id
}

// Record is a stored message.
type Record interface {
	proto.Message
	GetFormat() uint32
}

// Encode returns the bytes to store. The record's format must be set.
func Encode(record Record) ([]byte, error) {
	value, err := proto.MarshalOptions{Deterministic: true}.Marshal(record)
	if err != nil {
		return nil, fmt.Errorf("encode a record: %w", err)
	}
	return value, nil
}

// Decode reads a stored value. Unknown fields are kept, and survive being written back.
func Decode(value []byte, record Record) error {
	if err := proto.Unmarshal(value, record); err != nil {
		return fmt.Errorf("decode a record: %w", err)
	}
	if record.GetFormat() > Format {
		return fmt.Errorf("%w: %d", ErrNewerFormat, record.GetFormat())
	}
	return nil
}
