package actors

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/rally/rally/game"
)

// shop is a service that notes each attempt, and a game that calls it in its first tick.
type shop struct {
	serve func(context.Context) ([]byte, error)

	mu     sync.Mutex
	keys   []string
	starts []time.Time
	// answer is the length of what the game was given, and any failure.
	answer string
}

func (s *shop) game() game.Definition {
	def := scripted(func(_ *script, t game.Tick) {
		if t.Number() == 1 {
			_, _ = t.Call("shop", nil)
		}
		for _, answer := range t.Answers() {
			s.answer += fmt.Sprint(len(answer.Payload), " bytes; ", answer.Failure)
		}
	})
	def.Services = map[string]game.Service{"shop": func(ctx context.Context, request game.Request) ([]byte, error) {
		s.mu.Lock()
		s.keys, s.starts = append(s.keys, request.Key), append(s.starts, time.Now())
		s.mu.Unlock()
		return s.serve(ctx)
	}}
	return def
}

// attempts gives the time of each from the first, and checks that all had one key.
func (s *shop) attempts(t *testing.T) string {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	var times []time.Duration
	for i, start := range s.starts {
		times = append(times, start.Sub(s.starts[0]))
		want(t, "the key", s.keys[i], s.keys[0])
	}
	return fmt.Sprint(times)
}

func hang(ctx context.Context) ([]byte, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestACallIsTriedFiveTimesForTenSecondsEach(t *testing.T) {
	const backedOff = "[0s 250ms 750ms 1.75s 3.75s]"
	for name, c := range map[string]struct {
		serve            func(context.Context) ([]byte, error)
		attempts, answer string
	}{
		"64 KiB":  {func(context.Context) ([]byte, error) { return make([]byte, 64<<10), nil }, "[0s]", "65536 bytes; "},
		"failure": {func(context.Context) ([]byte, error) { return nil, errors.New("closed") }, backedOff, "0 bytes; call failed: closed"},
		"panic":   {func(context.Context) ([]byte, error) { panic("boom") }, backedOff, "0 bytes; call failed: the service panicked: boom"},
		"hang":    {hang, "[0s 10.25s 20.75s 31.75s 43.75s]", "0 bytes; call failed: context deadline exceeded"},
		"too large": {
			func(context.Context) ([]byte, error) { return make([]byte, 64<<10+1), nil },
			"[0s]", "0 bytes; call failed: the answer has 65537 bytes, over the limit of 65536",
		},
	} {
		s := &shop{serve: c.serve}
		def := s.game()
		def.TickRate = 1
		withRig(t, func(r *rig) {
			r.start("script", "ann")
			pass(58 * time.Second)
			want(r.t, name+": attempts", s.attempts(r.t), c.attempts)
			want(r.t, name+": the answer", s.answer, c.answer)
		}, def)
	}
}

func TestACallIsCutShortByAMoveButSeenThroughAfterAnEnd(t *testing.T) {
	for attempts, leave := range map[string]func(*hosted){
		"[0s]":                             func(m *hosted) { m.Close(nil) },
		"[0s 10.25s 20.75s 31.75s 43.75s]": func(m *hosted) { m.endAndRead() },
	} {
		s := &shop{serve: hang}
		withRig(t, func(r *rig) {
			m := r.start("script", "ann")
			pass(moment)
			leave(m)
			pass(time.Minute)
			want(r.t, "attempts", s.attempts(r.t), attempts)
		}, s.game())
	}
}
