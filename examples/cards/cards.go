// Package cards is Crazy Eights for 2 to 4 players: a turn-based game, in typed state.
//
// Once everyone is ready, each is dealt five cards. On your turn, play a card of the pile's suit or
// rank, or draw one. An eight goes on anything, and names the next suit. The first to have no cards wins
// the round, which is reported, and everyone may ready up for another. A player who lets the turn's time
// run out draws. The param turnSeconds sets that time, and a seat's data may give a "name".
//
// The match sleeps between moves, and parks while nobody is connected.
package cards

import (
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
)

const (
	// A sleeping match pays nothing for its tick rate, and a high one lets moves follow one another closely.
	tickRate = 60
	maxSeats = 4
)

// Game is the card game. For play by correspondence, raise turnSeconds and the match's seatHold.
var Game = game.Definition{
	Name: "cards", TickRate: tickRate, MinSeats: 2, MaxSeats: maxSeats,
	SeatHold: 10 * time.Minute, SeatClaim: 10 * time.Minute, ParkFor: 30 * 24 * time.Hour,
	Schema: schema, New: typed.State(schema, newRoom), Bot: client.Bot(playBot),
}

// What players see, ask and are told. An illegal move is refused, with the reason.
var (
	schema = typed.NewSchema()

	Tables  = typed.NewEntity[Table](schema)  // There is one.
	Players = typed.NewEntity[Player](schema) // One for each seat.
	Hands   = typed.NewEntity[Hand](schema)   // Only its holder is sent one.

	Readies = typed.NewRequest[Ready, typed.Done](schema)
	Plays   = typed.NewRequest[Play, typed.Done](schema)
	Draws   = typed.NewRequest[Draw, Card](schema)

	Wins = typed.NewEvent[Won](schema) // It ends each round.
)

// Suit is from Clubs to Spades.
type Suit uint8

// The suits.
const (
	Clubs Suit = iota
	Diamonds
	Hearts
	Spades
)

// Enum names the suits to clients.
func (Suit) Enum() []string { return []string{"clubs", "diamonds", "hearts", "spades"} }

// Card is one of 52.
type Card struct {
	Suit Suit
	Rank int `rally:"range=1:13"`
}

const wild = 8

// Table is what everyone sees of the game.
type Table struct {
	// Playing is false while the players ready up.
	Playing bool
	// Top is the last card played. An eight's suit is the one that was named.
	Top  Card
	Turn game.Seat `rally:"range=0:3"`
	// Deadline is the tick at which the turn runs out.
	Deadline uint64 `rally:"range=0:9007199254740991"`
}

// Allows tells whether a card may be played now.
func (t Table) Allows(card Card) bool {
	return card.Rank == wild || card.Suit == t.Top.Suit || card.Rank == t.Top.Rank
}

// Player is what everyone sees of a seat.
type Player struct {
	Seat             game.Seat `rally:"range=0:3"`
	Name             string    `rally:"len=64"`
	Connected, Ready bool
	Cards            int `rally:"range=0:52"`
	Wins             uint16
}

// Hand is a player's own cards.
type Hand struct {
	Cards []Card `rally:"max=52"`
}

// Ready asks for a round, or a rematch.
type Ready struct{}

// Play lays a card down. Suit counts only with an eight.
type Play struct {
	Card Card
	Suit Suit
}

// Draw takes a card, and ends the turn.
type Draw struct{}

// Won says who has won a round.
type Won struct {
	Seat game.Seat `rally:"range=0:3"`
}
