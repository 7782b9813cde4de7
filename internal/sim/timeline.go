package sim

import logv1 "github.com/rally/rally/proto/rally/log/v1"

// lostGrants is more than a match can have granted on a timeline that was lost.
const lostGrants = 1 << 16

// timeline tells apart the runs of a match that has gone back to a stored checkpoint. Ticks after
// that checkpoint had committed, so whatever they numbered must not be numbered so again.
type timeline struct {
	// number is 0 for a match that has never gone back.
	number uint64
	// rewound is set until the game has been told.
	rewound bool
}

// Timeline counts the times that the match has gone back.
func (s *Sim) Timeline() uint64 { return s.timeline.number }

// Branch begins a later timeline. Those in between began from the same checkpoint, and are lost too.
// No entry records this, so a checkpoint must follow.
func (s *Sim) Branch(number uint64) {
	s.lastGrant += lostGrants * uint32(number-s.timeline.number)
	s.timeline = timeline{number: number, rewound: true}
	for _, seat := range s.seats {
		if seat != nil {
			seat.Rewound = true
		}
	}
}

// rejoin takes up a client's numbers where the lost timeline left them. The message that it skips
// stands for the gap, and makes the client's resume a resync.
func (seat *Seat) rejoin(reached *logv1.Progress) {
	seat.CommandPosition = max(seat.CommandPosition, reached.CommandPosition)
	gap := max(seat.Outbox.Last(), reached.EventPosition) + 1
	seat.Outbox = Outbox{Position: gap, Lost: gap}
}
