package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const stemLength = 16

// Stem stands for an idempotency key in ids and etcd keys. Without a key it is random.
func Stem(key string) string {
	if key == "" {
		key = rand.Text()
	}
	sum := sha256.Sum256([]byte(key))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))[:stemLength]
}

// NewMatchID returns an id that has never been used. It begins with its key's stem, by which the
// key's record is found when the match's result is deleted.
func NewMatchID(key string) string { return Stem(key) + Stem("")[:8] }

// creationKey is where the Creation of a match is, if it has one.
func (s *Store) creationKey(matchID string) string {
	return s.key(kindCreations, matchID[:min(len(matchID), stemLength)])
}

// Creation returns what an idempotency key has made, or nil.
func (s *Store) Creation(ctx context.Context, key string) (*storev1.Creation, error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	reply, err := s.client.Get(ctx, s.key(kindCreations, Stem(key)))
	if err != nil {
		return nil, fmt.Errorf("read an idempotency key: %w", err)
	}
	if len(reply.Kvs) == 0 {
		return nil, nil
	}
	creation := new(storev1.Creation)
	return creation, decode(reply.Kvs[0].Value, creation)
}

// CreationWrites take a match's idempotency key, if it is free, when the match is created.
func (s *Store) CreationWrites(matchID string, digest []byte) (*SideWrites, error) {
	value, err := encode(&storev1.Creation{Format: Format, Digest: digest, MatchId: matchID})
	key := s.creationKey(matchID)
	return &SideWrites{
		Conditions: []*storev1.Condition{{Key: key}},
		Writes:     []*storev1.Write{{Key: key, Value: value}},
	}, err
}

// SettleTerms returns the first terms that were offered for one call on a match. They are kept
// for at least life.
func (s *Store) SettleTerms(ctx context.Context, matchID, call string, offer *storev1.TokenTerms, life time.Duration) (*storev1.TokenTerms, error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	value, err := encode(offer)
	if err != nil {
		return nil, err
	}
	lease, err := s.leases.lasting(ctx, life)
	if err != nil {
		return nil, err
	}
	key := s.key(kindTerms, matchID, Stem(call))
	reply, err := s.client.Txn(ctx).If(changedAt(key, 0)).
		Then(clientv3.OpPut(key, string(value), clientv3.WithLease(lease))).Else(clientv3.OpGet(key)).Commit()
	if err != nil {
		s.leases.failed(err)
		return nil, fmt.Errorf("store the terms of tokens: %w", err)
	}
	if reply.Succeeded {
		return offer, nil
	}
	first := new(storev1.TokenTerms)
	return first, decode(reply.Responses[0].GetResponseRange().GetKvs()[0].Value, first)
}
