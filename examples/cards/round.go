package cards

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/rally/rally/game"
)

const handSize = 5

func (r *room) count(counts func(*seat) bool) (n int) {
	for _, player := range r.seats {
		if player != nil && counts(player) {
			n++
		}
	}
	return n
}

func (r *room) allReady() bool {
	return r.count(func(s *seat) bool { return s.shown.Ready }) >= 2 && r.count(func(s *seat) bool { return !s.shown.Ready }) == 0
}

// inRound is false for a player whose seat was granted before the round, and who came after the deal.
func inRound(s *seat) bool { return s != nil && s.shown.Ready }

func (r *room) deal(tick game.Tick) {
	r.deck, r.pile = nil, nil
	for i := range 52 {
		r.pile = append(r.pile, Card{Suit(i / 13), i%13 + 1})
	}
	for _, player := range r.seats {
		for i := 0; player != nil && i < handSize; i++ {
			card, _ := r.take(tick)
			player.hand = append(player.hand, card)
		}
	}
	r.table.Top, _ = r.take(tick)
	r.table.Playing, r.under = true, r.table.Top
	r.nextTurn(tick)
}

// take gives the deck's top card. An empty deck is made anew from the cards that were played.
func (r *room) take(tick game.Tick) (card Card, ok bool) {
	if len(r.deck) == 0 {
		r.deck, r.pile = r.pile, nil
		tick.Rand().Shuffle(len(r.deck), func(i, j int) { r.deck[i], r.deck[j] = r.deck[j], r.deck[i] })
	}
	if len(r.deck) == 0 {
		return card, false
	}
	card, r.deck = r.deck[0], r.deck[1:]
	return card, true
}

func (r *room) nextTurn(tick game.Tick) {
	for next := true; next; next = !inRound(r.seats[r.table.Turn]) {
		r.table.Turn = (r.table.Turn + 1) % maxSeats
	}
	r.table.Deadline = tick.Number() + r.turnTicks
}

func (r *room) draw(tick game.Tick) (card Card, ok bool) {
	if card, ok = r.take(tick); ok {
		player := r.seats[r.table.Turn]
		player.hand = append(player.hand, card)
	}
	r.nextTurn(tick)
	return card, ok
}

func (r *room) play(tick game.Tick, play Play) error {
	player := r.seats[r.table.Turn]
	held := slices.Index(player.hand, play.Card)
	switch {
	case held < 0:
		return errors.New("you do not have that card")
	case !r.table.Allows(play.Card):
		return errors.New("that card matches neither the suit nor the rank")
	}
	player.hand = slices.Delete(player.hand, held, held+1)
	r.pile, r.under, r.table.Top = append(r.pile, r.under), play.Card, play.Card
	if play.Card.Rank == wild {
		r.table.Top.Suit = play.Suit
	}
	if len(player.hand) == 0 {
		r.win(tick, player)
	} else {
		r.nextTurn(tick)
	}
	return nil
}

func (r *room) leave(tick game.Tick, number game.Seat) {
	r.pile, r.seats[number] = append(r.pile, r.seats[number].hand...), nil
	switch {
	case !r.table.Playing:
	case r.count(inRound) == 1:
		r.win(tick, r.seats[slices.IndexFunc(r.seats[:], inRound)])
	case r.table.Turn == number:
		r.nextTurn(tick)
	}
}

func (r *room) win(tick game.Tick, winner *seat) {
	winner.shown.Wins++
	_ = Wins.Emit(tick, game.Everyone(), Won{winner.shown.Seat})
	report, _ := json.Marshal(map[string]string{"winner": winner.id}) // strings always encode
	_ = tick.Report(report)
	tick.NextRound()
	r.table.Playing = false
	for _, player := range r.seats {
		if player != nil {
			player.hand, player.shown.Ready = nil, false
		}
	}
}
