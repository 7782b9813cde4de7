package sim

import (
	"slices"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// chunkSize leaves room in a message for a chunk's own fields.
const chunkSize = game.MaxMessage - 64

// sendFrame gives every player and spectator what went into the step just taken.
func (s *Sim) sendFrame(entry *logv1.Entry) {
	frame := &wirev1.Frame{
		Tick: s.tick, Round: uint32(s.round), InputDelay: entry.InputDelay, WantHash: entry.Hash != nil,
		OpenReports: uint32(s.input.OpenReports), Rewound: s.input.Rewound,
	}
	if len(s.def.Services) > 0 {
		frame.OpenCalls = new(uint32(s.input.OpenCalls))
	}
	for _, c := range s.input.Changes {
		frame.Changes = append(frame.Changes, &wirev1.FrameChange{
			Kind: uint32(c.Kind), Seat: uint32(c.Seat), PlayerId: c.PlayerID, Team: uint32(c.Team), Data: string(c.Data), Cause: uint32(c.Cause),
		})
	}
	for _, c := range entry.Commands {
		if !c.Rejected && !c.Skipped && s.Seat(c.Seat) != nil {
			id := s.input.Commands[len(frame.Commands)].ID
			frame.Commands = append(frame.Commands, &wirev1.FrameCommand{Seat: c.Seat, Payload: c.Payload, Id: uint64(id)})
		}
	}
	for _, a := range s.answered {
		frame.Answers = append(frame.Answers, &wirev1.FrameAnswer{
			Call: a.call.Id, Service: a.call.Service, Request: a.call.Payload, Payload: a.answer.Payload, Failure: a.answer.Failure,
		})
	}
	for piece := range slices.Chunk(encode(frame), game.MaxMessage) {
		s.public = append(s.public, &Message{Kind: wirev1.MessageKind_MESSAGE_KIND_FRAME_PIECE, Tick: s.tick, Payload: piece})
	}
	s.public[len(s.public)-1].Kind = wirev1.MessageKind_MESSAGE_KIND_FRAME
	for _, seat := range s.seats {
		if seat != nil && seat.Joined() {
			for _, message := range s.public {
				seat.Outbox.Add(message)
			}
		}
	}
}

// sendRepairs gives the state to the seats that the entry names, and to all at the first step.
func (s *Sim) sendRepairs(entry *logv1.Entry) (err error) {
	var chunks []*Message
	for number, seat := range s.seats {
		if seat == nil || !seat.Joined() || !entry.Begin && !slices.Contains(entry.Repairs, uint32(number)) {
			continue
		}
		if chunks == nil {
			if chunks, err = s.LockstepCheckpoint(); err != nil {
				return err
			}
		}
		for _, chunk := range chunks {
			seat.Outbox.Add(chunk)
		}
	}
	return nil
}

// LockstepCheckpoint is the state after the last tick, as messages for a lockstep client.
func (s *Sim) LockstepCheckpoint() ([]*Message, error) {
	save, err := s.saveGame()
	if err != nil {
		return nil, err
	}
	checkpoint := &wirev1.LockstepCheckpoint{
		Tick: s.tick, Round: uint32(s.round), Save: save, GameVersion: uint32(s.def.Version),
		Seed: s.start.Seed, Params: s.params(), MaxSeats: s.start.MaxSeats, Labels: s.listing.labels,
	}
	for _, seat := range s.seats {
		if seat != nil && seat.Joined() {
			checkpoint.Players = append(checkpoint.Players, &wirev1.LockstepPlayer{
				Seat: seat.Grant.Seat, PlayerId: seat.Grant.PlayerId, Team: seat.Grant.Team, Connected: seat.Connected, Data: seat.Grant.Data,
			})
		}
	}
	pieces := slices.Collect(slices.Chunk(encode(checkpoint), chunkSize))
	chunks := make([]*Message, len(pieces))
	for i, piece := range pieces {
		chunk := &wirev1.CheckpointChunk{Index: uint32(i), Count: uint32(len(pieces)), Data: piece}
		chunks[i] = &Message{Kind: wirev1.MessageKind_MESSAGE_KIND_CHECKPOINT, Tick: s.tick, Payload: encode(chunk)}
	}
	return chunks, nil
}
