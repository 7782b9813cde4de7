package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/base/blob"
)

const (
	// The sum of the objects' sizes has byteTerms terms, and a write changes one. A node has
	// objectWriters writes under way, each with a term of its own, so they seldom collide.
	byteTerms     = 64
	objectWriters = 8
)

// ErrObjectsFull means that the objects in etcd would pass their limit.
var ErrObjectsFull = errors.New("etcd holds its limit of checkpoints")

// Objects is a blob.Store in etcd, for small objects. Its listings have names alone.
type Objects struct {
	store    *Store
	maxBytes int64
	// terms has the term of each writer that is free.
	terms chan int
}

// Objects may hold maxBytes in all, and more by the writes that are under way at once.
func (s *Store) Objects(maxBytes int64) *Objects {
	o := &Objects{store: s, maxBytes: maxBytes, terms: make(chan int, objectWriters)}
	for _, term := range rand.Perm(byteTerms)[:objectWriters] {
		o.terms <- term
	}
	return o
}

func (o *Objects) String() string { return "etcd" }

func (o *Objects) key(name string) string { return o.store.prefixOf(kindObjects) + name }

// Put takes data that is not empty.
func (o *Objects) Put(ctx context.Context, name string, data []byte) error {
	return o.write(ctx, o.key(name), len(data), clientv3.OpPut(o.key(name), string(data)))
}

// Delete is part of blob.Store.
func (o *Objects) Delete(ctx context.Context, name string) error {
	return o.write(ctx, o.key(name), 0, clientv3.OpDelete(o.key(name)))
}

// write changes an object and the sum in one transaction, so that the sum is right after a restore too.
func (o *Objects) write(ctx context.Context, key string, size int, op clientv3.Op) error {
	var term int
	select {
	case term = <-o.terms:
	case <-ctx.Done():
		return fmt.Errorf("wait for etcd: %w", ctx.Err())
	}
	defer func() { o.terms <- term }()
	for ; ; term = rand.IntN(byteTerms) {
		if won, err := o.tryWrite(ctx, key, int64(size), op, o.store.key(kindObjectBytes, strconv.Itoa(term))); won || err != nil {
			return err
		}
	}
}

func (o *Objects) tryWrite(ctx context.Context, key string, growth int64, op clientv3.Op, termKey string) (won bool, _ error) {
	s := o.store
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	replies, _, err := s.read(ctx, clientv3.OpGet(key), clientv3.OpGet(s.prefixOf(kindObjectBytes), clientv3.WithPrefix()))
	if err != nil {
		return false, fmt.Errorf("read from etcd: %w", err)
	}
	var written, termWritten, sum, term int64
	for _, kv := range replies[0].GetKvs() {
		written, growth = kv.ModRevision, growth-int64(len(kv.Value))
	}
	for _, kv := range replies[1].GetKvs() {
		value, _ := strconv.ParseInt(string(kv.Value), 10, 64)
		if sum += value; string(kv.Key) == termKey {
			termWritten, term = kv.ModRevision, value
		}
	}
	if growth > 0 && sum+growth > o.maxBytes {
		return false, ErrObjectsFull
	}
	reply, err := s.client.Txn(ctx).If(changedAt(key, written), changedAt(termKey, termWritten)).
		Then(op, clientv3.OpPut(termKey, strconv.FormatInt(term+growth, 10))).Commit()
	if err != nil {
		return false, fmt.Errorf("write to etcd: %w", err)
	}
	return reply.Succeeded, nil
}

// Get is part of blob.Store.
func (o *Objects) Get(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := o.store.WithTimeout(ctx)
	defer cancel()
	reply, err := o.store.client.Get(ctx, o.key(name))
	if err != nil {
		return nil, fmt.Errorf("read from etcd: %w", err)
	}
	if len(reply.Kvs) == 0 {
		return nil, fmt.Errorf("%w: %s", blob.ErrNotFound, o.key(name))
	}
	return reply.Kvs[0].Value, nil
}

// List is part of blob.Store.
func (o *Objects) List(ctx context.Context, dir string) iter.Seq2[blob.Object, error] {
	return func(yield func(blob.Object, error) bool) {
		prefix := o.key(dir) + "/"
		for key, err := range o.store.keys(ctx, prefix, clientv3.GetPrefixRangeEnd(prefix), 0) {
			if !yield(blob.Object{Name: strings.TrimPrefix(string(key), o.key(""))}, err) {
				return
			}
		}
	}
}
