package model

// Limits on what a player may type, in characters.
const (
	MaxChat = 200
	MaxName = 20
)

// Command is the JSON of a reliable command. Its Type is "chat" or "name".
type Command struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// Event is the JSON of a reliable event. By its Type:
//
//	join, leave  Seat, called Name, came or went
//	chat         Seat, called Name, said Text
//	rail         Seat fired along Beam (x0, y0, x1, y1), and struck Target or Nobody
//	hit          Seat hurt Target by Damage with Weapon ("bullet" or "rail"); sent to those two
//	kill         Seat killed Target with Weapon
//	round, over  Seat, called Name, won the round or the match
//	error        Seat's command was refused because of Text; sent to that seat
//
// Name is the player's id, or what a command chose. The name in a seat's data is in its score entity.
type Event struct {
	Type   string  `json:"type"`
	Seat   int     `json:"seat"`
	Target *int    `json:"target,omitempty"`
	Name   string  `json:"name,omitempty"`
	Text   string  `json:"text,omitempty"`
	Weapon string  `json:"weapon,omitempty"`
	Damage int     `json:"damage,omitempty"`
	Beam   []int32 `json:"beam,omitempty"`
}
