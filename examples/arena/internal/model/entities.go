package model

import "encoding/binary"

// MaxFighters is the most seats that a match has.
const MaxFighters = 8

// Entity ids. Numbers in entities are little-endian, and a position is two uint16.
const (
	// MatchID is a Match.
	MatchID uint32 = 1
	// MazeID is Width and Height, a byte each, then the Maze.
	MazeID uint32 = 2
	// FighterID plus a seat is a Fighter. It is absent while out of the viewer's sight.
	FighterID uint32 = 0x100
	// ScoreID plus a seat is kills, deaths, rounds won and connected, a byte each, then the name.
	ScoreID uint32 = 0x200
	// GearID plus a seat is the ticks until the rail is charged and until the fighter respawns, a
	// byte each. Only that seat sees it.
	GearID uint32 = 0x300
	// MedkitID plus an index is a position. It is absent while the medkit is taken.
	MedkitID uint32 = 0x400
	// BulletID plus a uint16 is a position, a velocity a tick (two int16) and the shooter's seat.
	BulletID uint32 = 0x10000
)

// Phase is the stage that a match is in. Fighters move in all of them, and are hurt only in Playing.
type Phase uint8

// The phases, in order. RoundOver leads to Countdown again.
const (
	WarmUp Phase = iota
	Countdown
	Playing
	RoundOver
	MatchOver
)

// Nobody stands where there is no seat to name.
const Nobody = -1

// Match is the state of play: its fields in order, a byte each but for SecondsLeft.
type Match struct {
	Phase                   Phase
	Round                   uint8
	SecondsLeft             uint16
	Winner                  int8
	KillsToWin, RoundsToWin uint8
}

// Append encodes the entity.
func (m Match) Append(data []byte) []byte {
	data = binary.LittleEndian.AppendUint16(append(data, byte(m.Phase), m.Round), m.SecondsLeft)
	return append(data, byte(m.Winner), m.KillsToWin, m.RoundsToWin)
}

// DecodeMatch reports false if data is no Match.
func DecodeMatch(data []byte) (Match, bool) {
	var match Match
	_, err := binary.Decode(data, binary.LittleEndian, &match)
	return match, err == nil
}

// Fighter is a position, then Dash, AimX, AimY, Health, Shield and Life, a byte each.
type Fighter struct {
	Body
	AimX, AimY int8
	// Health is 0 to 100. The dead do not move.
	Health uint8
	// Shield counts the ticks for which a fighter that has just spawned cannot be hurt.
	Shield uint8
	// Life changes at every spawn. Positions from two lives must not be blended.
	Life uint8
}

// Append encodes the entity.
func (f Fighter) Append(data []byte) []byte {
	return append(f.Point.Append(data), f.Dash, byte(f.AimX), byte(f.AimY), f.Health, f.Shield, f.Life)
}

// DecodeFighter reports false if data is no Fighter.
func DecodeFighter(data []byte) (Fighter, bool) {
	if len(data) < 10 {
		return Fighter{}, false
	}
	at, _ := DecodePoint(data)
	return Fighter{Body{at, data[4]}, int8(data[5]), int8(data[6]), data[7], data[8], data[9]}, true
}

// Append encodes a position or a velocity.
func (p Point) Append(data []byte) []byte {
	return binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(data, uint16(p.X)), uint16(p.Y))
}

// DecodePoint reports false if data does not open with a position.
func DecodePoint(data []byte) (Point, bool) {
	if len(data) < 4 {
		return Point{}, false
	}
	return Point{int32(binary.LittleEndian.Uint16(data)), int32(binary.LittleEndian.Uint16(data[2:]))}, true
}

// Append encodes the entity.
func (m *Maze) Append(data []byte) []byte { return append(append(data, Width, Height), m[:]...) }

// DecodeMaze reports false if data is no Maze. The result shares data's memory.
func DecodeMaze(data []byte) (*Maze, bool) {
	if len(data) != 2+len(Maze{}) {
		return nil, false
	}
	return (*Maze)(data[2:]), true
}
