package web

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
)

func TestBotsJoinAtMost32Matches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBots(t.Context(), PlayConfig{}, nil)
		for i := range 33 {
			b.invite(fmt.Sprint(i))
		}
		synctest.Wait()
		if len(b.matches) != 32 {
			t.Errorf("%d matches have bots on the way", len(b.matches))
		}
	})
}

func TestThePagesRequestsAreAtMost4KiB(t *testing.T) {
	handler := route(func(context.Context, playRequest) (hosts, error) { return hosts{}, nil })
	for size, want := range map[int]int{4 << 10: http.StatusOK, 4<<10 + 1: http.StatusBadRequest} {
		body, response := "{"+strings.Repeat(" ", size-2)+"}", httptest.NewRecorder()
		handler(response, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body)))
		if response.Code != want {
			t.Errorf("%d bytes gave %d", size, response.Code)
		}
	}
}
