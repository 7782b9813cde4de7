package game

// Audience is a set of viewers. The zero value is everyone, spectators included.
type Audience struct {
	seats, teams bitset
	limited      bool
	spectators   bool
}

// Spectator stands for any spectator in Seats and Audience.Includes.
const Spectator Seat = -1

// Everyone is every seat and every spectator.
func Everyone() Audience { return Audience{} }

// Seats is the given seats. With none, it is nobody.
func Seats(seats ...Seat) Audience {
	audience := Audience{limited: true}
	for _, seat := range seats {
		audience.spectators = audience.spectators || seat == Spectator
		audience.seats.add(int(seat))
	}
	return audience
}

// Team is the seats of one team.
func Team(team int) Audience {
	audience := Audience{limited: true}
	audience.teams.add(team)
	return audience
}

// Plus is everyone who is in either audience.
func (a Audience) Plus(b Audience) Audience {
	if !a.limited || !b.limited {
		return Everyone()
	}
	for i := range a.seats {
		a.seats[i] |= b.seats[i]
		a.teams[i] |= b.teams[i]
	}
	a.spectators = a.spectators || b.spectators
	return a
}

// Includes reports whether the holder of a seat, playing in a team, is in the audience.
func (a Audience) Includes(seat Seat, team int) bool {
	switch {
	case !a.limited:
		return true
	case seat == Spectator:
		return a.spectators
	default:
		return a.seats.has(int(seat)) || a.teams.has(team)
	}
}

type bitset [MaxSeats / 64]uint64

func (b *bitset) add(n int) {
	if n >= 0 && n < MaxSeats {
		b[n/64] |= 1 << (n % 64)
	}
}

func (b *bitset) has(n int) bool {
	return n >= 0 && n < MaxSeats && b[n/64]&(1<<(n%64)) != 0
}
