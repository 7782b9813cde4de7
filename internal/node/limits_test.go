package node

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
)

var (
	discard = slog.New(slog.DiscardHandler)
	secret  = strings.Repeat("k", 32)
)

func TestAFlagMayReachItsLimitAndNotPassIt(t *testing.T) {
	for flag, try := range map[string]func(over int) error{
		"--name":        func(over int) error { return (&Options{Name: strings.Repeat("n", 253+over)}).complete() },
		"--max-matches": func(over int) error { return (&Options{Name: "n", MaxMatches: 1_000_000_000 + over}).complete() },
		"--api-key": func(over int) error {
			_, err := Keys{Cluster: secret, API: secret[over:]}.read()
			return err
		},
	} {
		if at, over := try(0), try(1); at != nil || over == nil {
			t.Errorf("%s: at its limit %v, and past it %v", flag, at, over)
		}
	}
}

func TestAKeyFileIsReadAgainWithinTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, rotated := filepath.Join(t.TempDir(), "keys"), strings.Repeat("r", 32)
		write := func(key string) {
			if err := os.WriteFile(file, []byte(key), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write(secret)
		keys, err := loadKeys(Keys{Cluster: secret, APIFile: file})
		if err != nil {
			t.Fatal(err)
		}
		go keys.follow(t.Context(), discard)
		write(rotated)
		time.Sleep(2 * time.Second)
		synctest.Wait()
		if !slices.Equal(keys.current.api.Admin, []string{rotated}) {
			t.Error("the old key is still in use")
		}
	})
}

func TestANodeGivesUpOnEtcdWhenItsWaitIsOver(t *testing.T) {
	notEtcd := httptest.NewServer(http.NotFoundHandler())
	defer notEtcd.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	const free = "127.0.0.1:0"
	_, err := Start(ctx, Options{
		Name: "n", Network: Network{API: free, WS: free, UDP: free, Peer: free}, Keys: Keys{Cluster: secret, API: secret},
		Etcd: Etcd{Endpoints: []string{notEtcd.URL}, Wait: 50 * time.Millisecond}, Games: []game.Definition{probe.Game}, Log: discard,
	})
	if err == nil || !strings.Contains(err.Error(), "cannot reach etcd") || ctx.Err() != nil {
		t.Errorf("got %v, and the test's own wait gave %v", err, ctx.Err())
	}
}

func TestTheAPIPortClosesSlowIdleAndOversizedConnections(t *testing.T) {
	request := func(header int) string {
		return fmt.Sprintf("GET / HTTP/1.1\r\nHost: node\r\nPadding: %s\r\n\r\n", strings.Repeat("x", header))
	}
	for name, c := range map[string]struct {
		sent, reply string
		closedAfter time.Duration
	}{
		"slow":      {"GET / HTTP/1.1\r\n", "", 10 * time.Second},
		"idle":      {request(64 << 10), "HTTP/1.1 404", 2 * time.Minute},
		"oversized": {request(68 << 10), "HTTP/1.1 431", 0}, // net/http allows 4 KiB over the limit.
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				listener, server := bufconn.Listen(1<<20), newHTTPServer(http.NotFoundHandler(), nil, 1, discard)
				go func() { _ = server.Serve(listener) }()
				defer time.Sleep(time.Second) // net/http lingers after a refusal.
				defer server.Close()
				conn, err := listener.Dial()
				if err != nil {
					t.Fatal(err)
				}
				began := time.Now()
				_, _ = io.WriteString(conn, c.sent)
				reply, _ := io.ReadAll(conn)
				if took := time.Since(began).Truncate(time.Second); took != c.closedAfter || !strings.HasPrefix(string(reply), c.reply) {
					t.Errorf("closed after %v, with %.40q", took, reply)
				}
			})
		})
	}
}
