// Package etcdtest gives a test a real etcd of its own.
package etcdtest

import (
	"io"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/rally/rally/internal/store/etcdconn"
	"github.com/rally/rally/internal/store/etcdembed"
)

// Start runs an etcd until the test ends.
func Start(t testing.TB) *etcdembed.Server {
	t.Helper()
	server, err := etcdembed.Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

// Client connects to server until the test ends.
func Client(t testing.TB, server *etcdembed.Server) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.Endpoint()}, Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Open calls store.Open, which this package cannot import, and closes the store when the test ends.
func Open[S io.Closer](t testing.TB, open func(etcdconn.Config, string) (S, error), server *etcdembed.Server, prefix string) S {
	t.Helper()
	opened, err := open(etcdconn.Config{Endpoints: []string{server.Endpoint()}}, prefix)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	return opened
}
