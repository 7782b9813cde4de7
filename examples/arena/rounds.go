package arena

import (
	"cmp"
	"encoding/json"

	"github.com/rally/rally/examples/arena/internal/model"
	"github.com/rally/rally/game"
)

func (s *state) advancePhase(tick game.Tick) {
	s.TicksLeft = max(s.TicksLeft-1, 0)
	timeUp, present := s.TicksLeft == 0, len(tick.Players())
	switch s.Phase {
	case model.WarmUp:
		if present >= s.params.MinPlayers {
			s.enter(model.Countdown, s.params.PauseSeconds)
		}
	case model.Countdown:
		if timeUp {
			s.enter(model.Playing, s.params.RoundSeconds)
		}
	case model.Playing:
		leader := s.leader()
		if leader != nil && (timeUp || present == 1 || leader.ThisRound.Kills >= s.params.KillsToWin) {
			s.award(tick, leader, present == 1)
		}
	case model.RoundOver:
		if timeUp {
			s.startRound(tick)
		}
	case model.MatchOver:
		if timeUp {
			tick.End(s.Result())
		}
	}
}

func (s *state) enter(phase model.Phase, seconds int) {
	s.Phase, s.TicksLeft = phase, seconds*model.TickRate
}

// leader has the most kills this round, then the most damage, then the lowest seat.
func (s *state) leader() *fighter {
	var best *fighter
	for f := range s.fighters {
		if best == nil || cmp.Or(f.ThisRound.Kills-best.ThisRound.Kills, f.ThisRound.Damage-best.ThisRound.Damage) > 0 {
			best = f
		}
	}
	return best
}

func (s *state) award(tick game.Tick, winner *fighter, unopposed bool) {
	winner.Rounds++
	s.Winner = winner.Seat
	event := model.Event{Type: "round", Seat: winner.Seat, Name: winner.Name}
	s.enter(model.RoundOver, s.params.PauseSeconds)
	if unopposed || winner.Rounds >= s.params.RoundsToWin {
		s.Phase, s.Champion, event.Type = model.MatchOver, winner.PlayerID, "over"
	}
	emit(tick, game.Everyone(), event)
}

func (s *state) startRound(tick game.Tick) {
	s.Round++
	s.maze = model.NewMaze(s.seed, s.Round)
	s.Winner, s.Bullets = model.Nobody, nil
	clear(s.Medkits[:])
	for f := range s.fighters {
		f.ThisRound = score{}
		s.spawn(tick, f)
		f.Trail[tick.Number()%trailTicks] = f.Point
	}
	s.enter(model.Countdown, s.params.PauseSeconds)
	tick.NextRound()
}

func (s *state) Result() json.RawMessage {
	type standing struct {
		Rounds int `json:"rounds"`
		Kills  int `json:"kills"`
		Deaths int `json:"deaths"`
	}
	result := struct {
		Winner  string              `json:"winner,omitempty"`
		Players map[string]standing `json:"players"`
	}{s.Champion, map[string]standing{}}
	for f := range s.fighters {
		result.Players[f.PlayerID] = standing{f.Rounds, f.WholeMatch.Kills, f.WholeMatch.Deaths}
	}
	data, _ := json.Marshal(result) // strings and numbers always encode
	return data
}
