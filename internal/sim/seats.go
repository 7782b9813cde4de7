package sim

import (
	"slices"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// maxReceipts bounds the AddSeats calls that a match can tell from their retries. The oldest goes.
const maxReceipts = 256

// Seat is a seat that is taken. Callers only read it. Only log entries change it, so every owner of
// the match agrees on it at every committed tick.
type Seat struct {
	// Grant says who holds the seat, and never changes: another holder gets another Seat. Its number
	// is above that of every earlier grant in the match, and a token names it. So the token of a
	// seat that was vacated stays void, even if the same player takes the same seat again.
	Grant *logv1.Grant
	// Session is the one run of the holder's app that may play the seat. It is 0 until the player
	// joins, and never again. A hello replaces it, and a resume only goes on with it.
	Session uint64
	// Restarted tells that Session is not the seat's first. What the last one had not acknowledged
	// was discarded, so the new one begins with a resync.
	Restarted bool
	// Rewound tells that the match has gone back since the seat was last claimed. Its client may then
	// have a later session, and later numbers, than the seat knows of.
	Rewound bool
	// Connected implies Joined. For the game, Joined and Returned set it, and Dropped clears it.
	Connected bool
	// AwaySince is the tick at which the seat was granted, or its player last dropped. It means
	// nothing while Connected.
	AwaySince uint64
	// CommandPosition is the number of the last command used. It rises by one for each command of
	// the seat in the log, whether or not the game saw it, and goes on across sessions. A client
	// keeps a command until it is told a committed position that covers it.
	CommandPosition uint64
	// Outbox's numbers go on across sessions too.
	Outbox Outbox

	// input was made for inputTick, which is 0 if there is none to hold. The player's screen was
	// viewLag ticks before that.
	input     []byte
	inputTick uint64
	viewLag   uint32
}

// FirstGrant is the grant of a seat that a match is created with. It is fixed, so that tokens and
// tickets can be written before the match exists.
func FirstGrant(seat uint32) uint32 { return seat + 1 }

// Joined tells whether the player has ever arrived.
func (seat *Seat) Joined() bool { return seat.Session != 0 }

// Seats has an element for each seat of the match, nil where it is free.
func (s *Sim) Seats() []*Seat { return s.seats }

// Seat is nil if the seat is free, or there is no such seat.
func (s *Sim) Seat(number uint32) *Seat {
	if int(number) >= len(s.seats) {
		return nil
	}
	return s.seats[number]
}

// SeatOf finds a player's seat, or nil.
func (s *Sim) SeatOf(playerID string) *Seat {
	for _, seat := range s.seats {
		if seat != nil && seat.Grant.PlayerId == playerID {
			return seat
		}
	}
	return nil
}

// Grants lists the seats that are taken.
func (s *Sim) Grants() []*logv1.Grant {
	var grants []*logv1.Grant
	for _, seat := range s.seats {
		if seat != nil {
			grants = append(grants, seat.Grant)
		}
	}
	return grants
}

// Offer picks the lowest free seats for some players, or returns nil if not all fit.
func (s *Sim) Offer(players []*logv1.Grant) []*logv1.Grant {
	grants := make([]*logv1.Grant, 0, len(players))
	for number, seat := range s.seats {
		if n := len(grants); seat == nil && n < len(players) {
			grants = append(grants, &logv1.Grant{
				Seat: uint32(number), Grant: s.lastGrant + uint32(n) + 1,
				PlayerId: players[n].PlayerId, Team: players[n].Team, Data: players[n].Data,
			})
		}
	}
	if len(grants) < len(players) {
		return nil
	}
	return grants
}

// Receipt finds an earlier AddSeats call by its key, or nil.
func (s *Sim) Receipt(key string) *logv1.Receipt {
	if i := slices.IndexFunc(s.receipts, func(r *logv1.Receipt) bool { return r.Key == key }); i >= 0 {
		return s.receipts[i]
	}
	return nil
}

// Acknowledge applies one of the next entry's positions.
func (s *Sim) Acknowledge(position *logv1.Position) {
	if seat := s.Seat(position.Seat); seat != nil {
		seat.Outbox.Acknowledge(position.Position)
	}
}

// Change applies one of the next entry's seat changes.
func (s *Sim) Change(change *logv1.SeatChange) {
	switch change := change.Change.(type) {
	case *logv1.SeatChange_Add:
		s.add(change.Add)
	case *logv1.SeatChange_Attach:
		if seat := s.Seat(change.Attach.GetSeat()); seat != nil {
			s.attach(seat, change.Attach)
		}
	case *logv1.SeatChange_Drop:
		if seat := s.Seat(change.Drop); seat != nil && seat.Connected {
			seat.Connected, seat.AwaySince = false, s.tick
			s.tell(game.Dropped, seat)
		}
	case *logv1.SeatChange_Vacate:
		s.vacate(change.Vacate.GetSeat(), game.LeaveCause(change.Vacate.GetCause()))
	}
}

func (s *Sim) add(receipt *logv1.Receipt) {
	for _, grant := range receipt.GetSeats() {
		s.grant(grant)
	}
	if receipt.GetKey() != "" {
		s.receipts = append(s.receipts[max(0, len(s.receipts)+1-maxReceipts):], receipt)
	}
}

func (s *Sim) grant(grant *logv1.Grant) {
	if int(grant.Seat) < len(s.seats) {
		s.seats[grant.Seat] = &Seat{Grant: grant, AwaySince: s.tick}
		s.lastGrant = max(s.lastGrant, grant.Grant)
	}
}

func (s *Sim) attach(seat *Seat, attach *logv1.Attach) {
	session := attach.GetSession()
	switch {
	case !seat.Joined():
		s.tell(game.Joined, seat)
	case !seat.Connected:
		s.tell(game.Returned, seat)
	}
	if seat.Joined() && seat.Session != session {
		seat.Restarted = true
		seat.Outbox.discard()
	}
	if attach.GetProgress() != nil {
		seat.rejoin(attach.Progress)
	}
	seat.Session, seat.Connected, seat.Rewound, s.visited = session, true, false, true
}

func (s *Sim) vacate(number uint32, cause game.LeaveCause) {
	if seat := s.Seat(number); seat != nil {
		if seat.Joined() {
			s.changes = append(s.changes, leaveOf(seat.Grant, cause))
		}
		if cause == game.Removed {
			s.listing.noteRemoved(seat.Grant.PlayerId)
		}
		s.seats[number], s.vacatedAt = nil, s.tick
	}
}

func (s *Sim) tell(kind game.ChangeKind, seat *Seat) {
	// While the game waits for players, a drop and a return cancel out, which bounds the list.
	if kind == game.Returned && !s.begun {
		if i := slices.Index(s.changes, changeOf(game.Dropped, seat.Grant)); i >= 0 {
			s.changes = slices.Delete(s.changes, i, i+1)
			return
		}
	}
	s.changes = append(s.changes, changeOf(kind, seat.Grant))
}

func changeOf(kind game.ChangeKind, grant *logv1.Grant) game.Change {
	return game.Change{Kind: kind, Seat: game.Seat(grant.GetSeat()), PlayerID: grant.GetPlayerId(), Team: int(grant.GetTeam()), Data: game.SeatData(grant.GetData())}
}

// leaveOf takes a cause of 0 from the entries of a release that logged none.
func leaveOf(grant *logv1.Grant, cause game.LeaveCause) game.Change {
	change := changeOf(game.Left, grant)
	change.Cause = cause
	return change
}
