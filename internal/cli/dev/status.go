package dev

import (
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/rally/rally/internal/sim"
)

// status is what the studio's page is told under --watch.
type status struct {
	// Page changes when the page's files do.
	Page     string `json:"page"`
	Build    uint32 `json:"build"`
	Building bool   `json:"building"`
	// Problem is why the newest source is not running. Notice is what became of a match on the way to this build.
	Problem string `json:"problem"`
	Notice  string `json:"notice"`
}

// board holds the status, and serves it to pages as a WebSocket.
type board struct {
	mu      sync.Mutex
	status  status
	changed chan struct{}
}

func newBoard() *board { return &board{changed: make(chan struct{})} }

func (b *board) update(change func(*status)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.status)
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *board) read() (status, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.status, b.changed
}

// ServeHTTP refuses the pages of other sites, since a compiler's message quotes the source.
func (b *board) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer socket.CloseNow() //nolint:errcheck // The page has gone.
	for ctx := socket.CloseRead(r.Context()); ; {
		current, changed := b.read()
		if wsjson.Write(ctx, socket, current) != nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// Write takes the nodes' logs, and picks out why a match started again. As text or JSON, the message is quoted.
func (b *board) Write(logged []byte) (int, error) {
	if at := strings.Index(string(logged), `"`+sim.RestartedPrefix); at >= 0 {
		quoted, _ := strconv.QuotedPrefix(string(logged[at:]))
		notice, _ := strconv.Unquote(quoted)
		b.update(func(s *status) { s.Notice = notice })
	}
	return len(logged), nil
}
