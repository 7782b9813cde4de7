package sim

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// puppet is a game that does, shows, saves and reports what a test sets.
type puppet struct {
	step   func(game.Tick)
	view   []game.Entity
	save   []byte
	result json.RawMessage
}

func (p *puppet) Step(t game.Tick) {
	if p.step != nil {
		p.step(t)
	}
}

func (p *puppet) View(v game.View) {
	for _, entity := range p.view {
		v.Add(entity)
	}
}

func (p *puppet) Save() ([]byte, error)   { return p.save, nil }
func (p *puppet) Load([]byte, int) error  { return nil }
func (p *puppet) Result() json.RawMessage { return p.result }

// start gives a lockstep match with one player, whose next tick is its first step.
func (p *puppet) start() *Sim {
	def := digestGame
	def.New = func(game.Setup) (game.State, error) { return p, nil }
	s := must(New(def, &logv1.Start{MaxSeats: 1, Seats: []*logv1.Grant{{PlayerId: "ann"}}}))
	s.Change(&logv1.SeatChange{Change: &logv1.SeatChange_Attach{Attach: &logv1.Attach{Session: 1}}})
	return s
}

func stepWith(s *Sim, entry *logv1.Entry) error {
	entry.Tick, entry.Begin = s.Tick()+1, !s.Begun()
	return s.Step(entry)
}

// inAStep returns the error that a game meets within a step.
func inAStep(act func(game.Tick) error) (err error) {
	if failed := stepWith((&puppet{step: func(t game.Tick) { err = act(t) }}).start(), new(logv1.Entry)); failed != nil {
		return failed
	}
	return err
}

func emit(t game.Tick, count, size int) (err error) {
	for i := 0; i < count && err == nil; i++ {
		err = t.Emit(game.Everyone(), make([]byte, size))
	}
	return err
}

func defined(change func(*game.Definition)) error {
	def := digestGame
	change(&def)
	_, err := Normalize(def)
	return err
}

func objectOf(size int) json.RawMessage {
	return json.RawMessage(`{"x":"` + strings.Repeat("x", size-8) + `"}`)
}

func TestAGameMayReachEachLimitAndIsToldWhichItPassed(t *testing.T) {
	for name, c := range map[string]struct {
		limit int
		named string
		try   func(n int) error
	}{
		"seats":     {128, "<= 128", func(n int) error { return defined(func(d *game.Definition) { d.MaxSeats = n }) }},
		"tick rate": {120, "1 to 120", func(n int) error { return defined(func(d *game.Definition) { d.TickRate = n }) }},
		"name":      {64, "1 to 64", func(n int) error { return defined(func(d *game.Definition) { d.Name = strings.Repeat("x", n) }) }},
		"an event":  {64 << 10, "limit of 65536", func(n int) error { return inAStep(func(t game.Tick) error { return emit(t, 1, n) }) }},
		"a tick's events": {4096, "4096 events", func(n int) error {
			return inAStep(func(t game.Tick) error { return emit(t, n, 0) })
		}},
		"a tick's bytes of events": {1 << 20, "1048576 bytes", func(n int) error {
			return inAStep(func(t game.Tick) error { return cmp.Or(emit(t, 1023, 1024), emit(t, 1, n-1023*1024)) })
		}},
		"a call": {64 << 10, "limit of 65536", func(n int) error {
			return inAStep(func(t game.Tick) error {
				_, err := t.Call("echo", make([]byte, n))
				return err
			})
		}},
		"open calls, one from each tick": {64, "64 calls", func(n int) (err error) {
			s := (&puppet{step: func(t game.Tick) { _, err = t.Call("echo", nil) }}).start()
			for range n {
				_ = stepWith(s, new(logv1.Entry))
			}
			return err
		}},
		"a view, with 8 for each entity": {256 << 10, "limit of 262144", func(n int) error {
			_, err := (&puppet{view: []game.Entity{{ID: 1}, {ID: 2, Data: make([]byte, n-2*8)}}}).start().View()
			return err
		}},
		"a save": {4 << 20, "limit of 4194304", func(n int) error {
			_, err := (&puppet{save: make([]byte, n)}).start().Checkpoint()
			return err
		}},
		"a result": {64 << 10, "limit of 65536", func(n int) error {
			return stepWith((&puppet{step: func(t game.Tick) { t.End(objectOf(n)) }}).start(), new(logv1.Entry))
		}},
	} {
		if err := c.try(c.limit); err != nil {
			t.Errorf("%s at %d: %v", name, c.limit, err)
		}
		if err := c.try(c.limit + 1); err == nil || !strings.Contains(err.Error(), c.named) {
			t.Errorf("%s at %d: got %v, want an error with %q", name, c.limit+1, err, c.named)
		}
	}
}

func TestAReportOver64KiBIsLeftOutOfAnEnding(t *testing.T) {
	for size, kept := range map[int]int{64 << 10: 64 << 10, 64<<10 + 1: 0} {
		s := (&puppet{result: objectOf(size)}).start()
		if err := stepWith(s, &logv1.Entry{Ending: new(logv1.Ending)}); err != nil || len(s.Ending().Data) != kept {
			t.Errorf("a report of %d bytes left %d (%v)", size, len(s.Ending().GetData()), err)
		}
	}
}

func TestLockstepFramesAndCheckpointsAreCutIntoMessagesOf64KiB(t *testing.T) {
	s, large := (&puppet{save: make([]byte, 200<<10)}).start(), &logv1.Command{Payload: make([]byte, 64<<10)}
	if err := stepWith(s, &logv1.Entry{Commands: []*logv1.Command{large, large}}); err != nil {
		t.Fatal(err)
	}
	_, messages := s.Seat(0).Outbox.After(0)
	if len(messages) != 3+4 {
		t.Errorf("%d messages, want 3 for the frame and 4 for the checkpoint", len(messages))
	}
	for _, message := range messages {
		if len(message.Payload) > 64<<10 {
			t.Errorf("a %v has %d bytes", message.Kind, len(message.Payload))
		}
	}
}

func TestAnOutboxHolds8MiBOfCheckpointsBesidesItsEvents(t *testing.T) {
	var outbox Outbox
	outbox.Add(&Message{Payload: make([]byte, 2<<20)})
	for _, size := range []int{8 << 20, 1} {
		outbox.Add(&Message{Kind: wirev1.MessageKind_MESSAGE_KIND_CHECKPOINT, Payload: make([]byte, size)})
	}
	if outbox.Lost != 0 {
		t.Fatal("messages were lost within the limit")
	}
	outbox.Add(new(Message))
	if outbox.Lost != 3 {
		t.Errorf("%d messages were lost past the limit, want 3", outbox.Lost)
	}
}

func TestAnEmptyOutboxHoldsOnToRoomFor64Messages(t *testing.T) {
	for room, kept := range map[int]int{64: 64, 65: 0} {
		outbox := Outbox{messages: make([]*Message, 0, room+1)}
		outbox.Add(new(Message))
		outbox.Acknowledge(1)
		if cap(outbox.messages) != kept {
			t.Errorf("of room for %d, %d is kept", room, cap(outbox.messages))
		}
	}
}
