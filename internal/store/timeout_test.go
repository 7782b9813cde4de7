package store

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
)

func TestARequestWaitsThreeSecondsAndLessOnceEtcdRefusesConnections(t *testing.T) {
	server := etcdtest.Start(t)
	s := etcdtest.Open(t, Open, server, "/rally")
	allowed := func() time.Duration {
		ctx, cancel := s.WithTimeout(t.Context())
		defer cancel()
		deadline, _ := ctx.Deadline()
		return time.Until(deadline)
	}
	if got := allowed(); got <= 250*time.Millisecond || got > 3*time.Second {
		t.Errorf("a request may take %v", got)
	}
	server.Stop()
	for giveUp := time.Now().Add(20 * time.Second); allowed() > 250*time.Millisecond; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("with etcd down, a request may take %v", allowed())
		}
	}
	if _, err := s.Ticket(t.Context(), "t"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
