package ownertest

import (
	"encoding/json"
	"fmt"

	"github.com/rally/rally/game"
)

// Script is a game that echoes commands, keeps a diary of what it saw, and then runs a hook.
type Script struct {
	Steps int
	Seen  []string
	hook  func(*Script, game.Tick)
}

// Scripted defines a Script. The hook may be nil.
func Scripted(hook func(*Script, game.Tick)) game.Definition {
	return game.Definition{Name: "script", MaxSeats: 8, New: func(game.Setup) (game.State, error) { return &Script{hook: hook}, nil }}
}

func (s *Script) Step(t game.Tick) {
	s.Steps++
	for _, c := range t.Changes() {
		s.Seen = append(s.Seen, c.PlayerID+[]string{"", " joined", " dropped", " returned", " left"}[c.Kind])
	}
	for _, c := range t.Commands() {
		s.Seen = append(s.Seen, string(c.Payload))
		_ = t.Emit(game.Everyone(), c.Payload)
	}
	for _, answer := range t.Answers() {
		s.Seen = append(s.Seen, string(answer.Payload)+answer.Failure)
	}
	if s.hook != nil {
		s.hook(s, t)
	}
}

func (s *Script) View(v game.View)              { v.Add(game.Entity{ID: 1, Data: fmt.Append(nil, s.Steps)}) }
func (s *Script) Save() ([]byte, error)         { return json.Marshal(s) }
func (s *Script) Load(save []byte, _ int) error { return json.Unmarshal(save, s) }

func (s *Script) Result() json.RawMessage {
	result, _ := s.Save()
	return result
}
