//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/rally/rally/internal/store"
)

// copyParked adds copies of a match that is parked in etcd, under other ids, many times faster than
// nodes would play and park them. A copy has every key of the original: record, indexes and checkpoint.
func (r rig) copyParked(count int) {
	ctx := context.Background()
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{r.Etcd.Endpoint()}, Logger: zap.NewNop()})
	r.must(err)
	defer etcd.Close()
	all, err := etcd.Get(ctx, "/rally/objects/", clientv3.WithRange("/rally/parked0"))
	r.must(err)
	_, id, _ := bytes.Cut(all.Kvs[len(all.Kvs)-1].Key, []byte("/rally/parked/"))
	original := slices.DeleteFunc(all.Kvs, func(kv *mvccpb.KeyValue) bool { return !bytes.Contains(kv.Key, id) })
	perWrite := store.MaxOps / len(original)
	r.each((count+perWrite-1)/perWrite, 4, func(batch int) error {
		var writes []clientv3.Op
		for i := batch * perWrite; i < min((batch+1)*perWrite, count); i++ {
			other := fmt.Appendf(nil, "%0*d", len(id), i)
			for _, kv := range original {
				value := bytes.ReplaceAll(kv.Value, id, other)
				if bytes.HasSuffix(kv.Key, []byte(".checkpoint")) {
					value = value[:len(value)-crc32.Size]
					value = binary.LittleEndian.AppendUint32(value, crc32.Checksum(value, crc32.MakeTable(crc32.Castagnoli)))
				}
				writes = append(writes, clientv3.OpPut(string(bytes.ReplaceAll(kv.Key, id, other)), string(value)))
			}
		}
		_, err := etcd.Txn(ctx).Then(writes...).Commit()
		return err
	})
}
