package store

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
)

// countingKV notes the largest reply to a read.
type countingKV struct {
	clientv3.KV
	largest int
}

func (c *countingKV) Get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	reply, err := c.KV.Get(ctx, key, options...)
	c.largest = max(c.largest, proto.Size((*etcdserverpb.RangeResponse)(reply)))
	return reply, err
}

func TestAListingOfTheLargestResultsComesInRepliesOfAbout4MiB(t *testing.T) {
	s := etcdtest.Open(t, Open, etcdtest.Start(t), "/rally")
	const small, large = listPage + 10, 70
	for i := range small + large {
		value := ""
		if i >= small {
			value = strings.Repeat("x", 128<<10)
		}
		must(s.client.Put(t.Context(), s.key(kindResults, fmt.Sprintf("%04d", i)), value))
	}
	replies := &countingKV{KV: s.client.KV}
	s.client.KV = replies
	ctx, stop := context.WithCancel(t.Context())
	var listed []ResultEntry
	s.MirrorResults(ctx, Mirror[ResultEntry]{Replace: func(listing []ResultEntry, _ int64) { listed = listing; stop() }})
	if len(listed) != small+large || listed[small].Size != 128<<10 || replies.largest > 4<<20+4<<10 {
		t.Errorf("%d results were listed, in replies of up to %d bytes", len(listed), replies.largest)
	}
}
