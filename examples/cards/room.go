package cards

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
)

// The first entity id of each kind. The table's is 0.
const (
	playerIDs = 1
	handIDs   = playerIDs + maxSeats
)

// room is the state of one match.
type room struct {
	table Table
	// seats has nil where there is no player.
	seats [maxSeats]*seat
	// under is the real card that the table's Top stands for. It joins the pile once it is covered.
	deck, pile []Card
	under      Card
	turnTicks  uint64
}

type seat struct {
	id    string
	shown Player
	hand  []Card
}

func newRoom(setup game.Setup) (*room, error) {
	params := struct {
		TurnSeconds float64 `json:"turnSeconds"`
	}{30}
	if err := json.Unmarshal(setup.Params, &params); err != nil || params.TurnSeconds < 0.1 || params.TurnSeconds > 1e8 {
		return nil, errors.New("turnSeconds must be a number from 0.1 to 100000000")
	}
	return &room{turnTicks: uint64(params.TurnSeconds * tickRate)}, nil
}

func (r *room) Step(tick game.Tick) {
	for _, change := range tick.Changes() {
		r.change(tick, change)
	}
	for _, command := range tick.Commands() {
		if err := r.move(tick, command); err != nil {
			_ = tick.Refuse(command.ID, err.Error())
		}
	}
	switch {
	case !r.table.Playing && r.allReady():
		r.deal(tick)
	case r.table.Playing && tick.Number() >= r.table.Deadline:
		r.draw(tick)
	}

	tick.SetOpen(!r.table.Playing)
	if r.table.Playing {
		_ = tick.SetLabel("phase", "playing")
		tick.SleepUntil(r.table.Deadline)
	} else {
		_ = tick.SetLabel("phase", "waiting")
		tick.SleepUntil(game.Forever)
	}
}

func (r *room) change(tick game.Tick, change game.Change) {
	switch change.Kind {
	case game.Joined:
		name, _ := change.Data.Name()
		r.seats[change.Seat] = &seat{id: change.PlayerID, shown: Player{Seat: change.Seat, Name: cmp.Or(name, change.PlayerID), Connected: true}}
	case game.Dropped, game.Returned:
		r.seats[change.Seat].shown.Connected = change.Kind == game.Returned
	case game.Left:
		r.leave(tick, change.Seat)
	}
}

// move returns why a move is illegal.
func (r *room) move(tick game.Tick, command game.Command) error {
	player := r.seats[command.Seat]
	_, readies := Readies.From(command.Payload)
	play, plays := Plays.From(command.Payload)
	switch {
	case readies && r.table.Playing:
		return errors.New("the round is under way")
	case readies:
		player.shown.Ready = true
		return Readies.Reply(tick, command.ID, typed.Done{})
	case !r.table.Playing:
		return errors.New("the round has not begun")
	case r.table.Turn != command.Seat:
		return fmt.Errorf("it is %s's turn", r.seats[r.table.Turn].shown.Name)
	case plays:
		if err := r.play(tick, play); err != nil {
			return err
		}
		return Plays.Reply(tick, command.ID, typed.Done{})
	}
	card, drawn := r.draw(tick)
	if !drawn {
		return errors.New("no card is left to draw, so the turn has passed")
	}
	return Draws.Reply(tick, command.ID, card)
}

func (r *room) View(view game.View) {
	Tables.Add(view, 0, &r.table)
	for number, player := range r.seats {
		if player != nil {
			shown := player.shown
			shown.Cards = len(player.hand)
			Players.Add(view, uint32(playerIDs+number), &shown)
			Hands.AddAs(view, game.Entity{ID: uint32(handIDs + number), VisibleTo: game.Seats(shown.Seat)}, &Hand{player.hand})
		}
	}
}

// Result counts the rounds that each player who is still there has won.
func (r *room) Result() json.RawMessage {
	wins := map[string]uint16{}
	for _, player := range r.seats {
		if player != nil {
			wins[player.id] = player.shown.Wins
		}
	}
	result, _ := json.Marshal(map[string]map[string]uint16{"wins": wins}) // strings and numbers always encode
	return result
}
