package arena

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rally/rally/examples/arena/internal/model"
	"github.com/rally/rally/game"
)

func (s *state) applyCommand(tick game.Tick, sent game.Command) {
	f := s.Fighters[sent.Seat]
	if f == nil {
		return // its sender left in this tick
	}
	refuse := func(why string) {
		emit(tick, game.Seats(sent.Seat), model.Event{Type: "error", Seat: f.Seat, Text: why})
	}
	var command model.Command
	err := json.Unmarshal(sent.Payload, &command)
	text := strings.TrimSpace(command.Text)
	switch {
	case err != nil || command.Type != "chat" && command.Type != "name":
		refuse(`a command is {"type": "chat" or "name", "text": TEXT}`)
	case text == "" || utf8.RuneCountInString(text) > model.MaxChat:
		refuse(fmt.Sprintf("text must be 1 to %d characters", model.MaxChat))
	case command.Type == "name":
		f.Name = clip(text, model.MaxName)
	default:
		emit(tick, game.Everyone(), model.Event{Type: "chat", Seat: f.Seat, Name: f.Name, Text: text})
	}
}
