//go:build unix

package e2e

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const shopVariable = "TEST_SHOP_URL"

// shopGame passes each command to a web service, and tells everyone the answer.
var shopGame = game.Definition{
	Name:     "shop",
	MaxSeats: 1,
	New:      func(game.Setup) (game.State, error) { return shopState{}, nil },
	Services: map[string]game.Service{"buy": func(ctx context.Context, call game.Request) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv(shopVariable), bytes.NewReader(call.Payload))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Idempotency-Key", call.Key)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	}},
}

type shopState struct{}

func (shopState) View(game.View)         {}
func (shopState) Save() ([]byte, error)  { return nil, nil }
func (shopState) Load([]byte, int) error { return nil }

func (shopState) Step(tick game.Tick) {
	for _, command := range tick.Commands() {
		if _, err := tick.Call("buy", command.Payload); err != nil {
			panic(err)
		}
	}
	for _, answer := range tick.Answers() {
		_ = tick.Emit(game.Everyone(), append(answer.Payload, answer.Failure...))
	}
}

func TestACallToTheOutsideOutlivesItsNodeAndIsAnsweredOnce(t *testing.T) {
	var (
		mu   sync.Mutex
		keys []string
		open atomic.Bool
	)
	attempts := func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(keys)
	}
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		item, _ := io.ReadAll(r.Body)
		first := !open.Swap(true)
		mu.Lock()
		keys = append(keys, r.Header.Get("Idempotency-Key"))
		mu.Unlock()
		if first {
			<-r.Context().Done()
		}
		_, _ = w.Write(append([]byte("sold: "), item...))
	}))
	t.Cleanup(shop.Close)
	cluster := testcluster.Start(t, testcluster.Options{
		Nodes: 2, Games: studioGames, Env: []string{shopVariable + "=" + shop.URL}, Args: []string{"--replay-dir", t.TempDir()},
	})
	m := newStudioMatch(t, cluster, "shop", "{}", "ada")
	ada := m.join(m.tokens[0])
	buy := func(item string) {
		_, err := ada.Send([]byte(item))
		m.must(err)
	}
	expect := func(want string) {
		if got := nextOfKind[client.Event](m, ada).Payload; string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}

	m.until("a standby", func(match *rallyv1.Match) bool { return match.Standby != "" })
	buy("sword")
	asked := m.until("the call", func(*rallyv1.Match) bool { return len(attempts()) > 0 })
	m.until("ticks while the call hangs", func(match *rallyv1.Match) bool { return match.Tick > asked.Tick+10 })
	m.killOwner()
	expect("sold: sword")
	buy("shield")
	expect("sold: shield")
	m.end()

	file := filepath.Join(t.TempDir(), "match.replay")
	m.run(0, "match", "replay", m.id, "--output", file)
	m.run(0, "replay", "verify", file)
	if got := attempts(); len(got) != 3 || got[0] != got[1] || got[1] == got[2] {
		t.Errorf("want one key twice and then another; the shop saw %q", got)
	}
}
