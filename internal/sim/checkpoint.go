package sim

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/step"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const checkpointFormat = 1

// MaxCheckpoint bounds an encoded checkpoint. Nearly all of it is for seats whose outboxes are full,
// and share nothing. The rest is for the receipts with their seats' data, the save, the calls and the params.
const MaxCheckpoint = game.MaxSeats*maxStoredOutbox + 192<<20

// maxStoredOutbox has each of an outbox's two sums over its limit by a message, and 32 bytes to frame
// and index every message.
const maxStoredOutbox = MaxOutboxBytes + 2*game.MaxSave + 2*game.MaxMessage + 32*MaxOutboxMessages

// Checkpoint encodes the match as it is after the last tick.
func (s *Sim) Checkpoint() ([]byte, error) {
	save, err := s.saveGame()
	if err != nil {
		return nil, err
	}
	c := &logv1.Checkpoint{
		Format: checkpointFormat, Start: s.start, Version: uint32(s.def.Version), Save: save, Hash: step.Hash(save),
		Tick: s.tick, Round: uint32(s.round), RoundTick: s.roundTick, Begun: s.begun, Visited: s.visited,
		LastGrant: s.lastGrant, Receipts: s.receipts, Calls: s.calls, Ending: s.ending, HoldTicks: uint32(s.holdTicks),
		Locked: s.listing.locked, Labels: s.listing.stored(), Reports: s.reports.open, LastReport: s.reports.last,
		SleepUntil: s.sleep.until, UnixMs: s.sleep.unixMs, VacatedAt: s.vacatedAt, Timeline: s.timeline.number, Rewound: s.timeline.rewound,
		DevBuild: s.devBuild,
	}
	for _, change := range s.changes {
		c.Changes = append(c.Changes, &logv1.Change{
			Kind: uint32(change.Kind), Cause: uint32(change.Cause),
			Seat: &logv1.Grant{Seat: uint32(change.Seat), PlayerId: change.PlayerID, Team: uint32(change.Team), Data: string(change.Data)},
		})
	}
	indexes := map[*Message]uint32{}
	for _, seat := range s.seats {
		if seat == nil {
			continue
		}
		stored := &logv1.Seat{
			Grant: seat.Grant, Session: seat.Session, Restarted: seat.Restarted, Rewound: seat.Rewound, Connected: seat.Connected,
			AwaySince: seat.AwaySince, CommandPosition: seat.CommandPosition,
			EventPosition: seat.Outbox.Position, Lost: seat.Outbox.Lost,
			Input: &logv1.Input{Payload: seat.input, Behind: seat.viewLag}, InputTick: seat.inputTick,
		}
		for _, message := range seat.Outbox.messages {
			index, known := indexes[message]
			if !known {
				index = uint32(len(c.Messages))
				indexes[message] = index
				c.Messages = append(c.Messages, &logv1.Message{Kind: int32(message.Kind), Tick: message.Tick, Payload: message.Payload})
			}
			stored.Outbox = append(stored.Outbox, index)
		}
		c.Seats = append(c.Seats, stored)
	}
	return c.MarshalVT()
}

// CheckpointHeader reads a checkpoint's fields up to its tick, which come first. It neither copies
// nor checks the save.
func CheckpointHeader(encoded []byte) (*logv1.Checkpoint, error) {
	const tickField = 4
	end := 0
	for {
		field, _, size := protowire.ConsumeField(encoded[end:])
		if size < 0 || field > tickField {
			break
		}
		end += size
	}
	header := new(logv1.Checkpoint)
	if err := header.UnmarshalVT(encoded[:end]); err != nil || header.Start == nil {
		return nil, errors.New("the checkpoint is corrupt")
	}
	return header, nil
}

// DecodeCheckpoint reads and checks a checkpoint, without the game.
func DecodeCheckpoint(encoded []byte) (*logv1.Checkpoint, error) {
	c := new(logv1.Checkpoint)
	switch err := c.UnmarshalVT(encoded); {
	case err != nil:
		return nil, fmt.Errorf("the checkpoint is corrupt: %w", err)
	case c.Format > checkpointFormat:
		return nil, fmt.Errorf("the checkpoint has format %d, and this release reads up to %d", c.Format, checkpointFormat)
	case c.Start == nil || c.Hash != step.Hash(c.Save):
		return nil, errors.New("the checkpoint fails its checksum")
	}
	return c, nil
}

// Restore builds a match from an encoded checkpoint.
func Restore(def game.Definition, encoded []byte) (*Sim, error) {
	c, err := DecodeCheckpoint(encoded)
	if err != nil {
		return nil, err
	}
	s, err := build(def, c.Start)
	if err != nil {
		return nil, err
	}
	if err := s.loadSave(c); err != nil {
		return nil, err
	}
	return s, s.restore(c)
}

func (s *Sim) loadSave(c *logv1.Checkpoint) error {
	if version := int(c.Version); c.Start.Game != s.def.Name || version < s.def.OldestSave || version > s.def.Version {
		return fmt.Errorf("%s version %d cannot load a save from %s version %d: its OldestSave is %d", s.def.Name, s.def.Version, c.Start.Game, version, s.def.OldestSave)
	}
	if err := s.loadGame(c); err != nil {
		return fmt.Errorf("the game could not load its save: %w", err)
	}
	return nil
}

// restore takes all of a checkpoint but the game's save.
func (s *Sim) restore(c *logv1.Checkpoint) error {
	s.devBuild = c.DevBuild
	s.tick, s.round, s.roundTick, s.begun, s.visited = c.Tick, int(c.Round), c.RoundTick, c.Begun, c.Visited
	s.lastGrant, s.receipts, s.calls, s.ending, s.holdTicks = c.LastGrant, c.Receipts, c.Calls, c.Ending, uint64(c.HoldTicks)
	s.reports, s.sleep = reports{open: c.Reports, last: c.LastReport}, sleep{until: c.SleepUntil, unixMs: c.UnixMs}
	s.timeline, s.vacatedAt, s.listing.locked = timeline{number: c.Timeline, rewound: c.Rewound}, c.VacatedAt, c.Locked
	s.listing.relabel(c.Labels)
	for _, stored := range c.Changes {
		change := changeOf(game.ChangeKind(stored.Kind), stored.Seat)
		change.Cause = game.LeaveCause(stored.Cause)
		s.changes = append(s.changes, change)
	}
	return s.restoreSeats(c)
}

// Rewind puts the match back to a checkpoint, with a new state of the game. It mends a Sim that a
// fault has spoilt. On an error the Sim is as it was.
func (s *Sim) Rewind(checkpoint []byte) error {
	restored, err := Restore(s.def, checkpoint)
	if err != nil {
		return err
	}
	// Viewers hold what the builder last made, so it goes on from there.
	restored.builder = s.builder
	restored.builder.DoubtScenery()
	*s = *restored
	return nil
}

func (s *Sim) loadGame(c *logv1.Checkpoint) (err error) {
	defer catchPanic(&err)
	return s.state.Load(c.Save, int(c.Version))
}

func (s *Sim) restoreSeats(c *logv1.Checkpoint) error {
	messages := make([]*Message, len(c.Messages))
	for i, m := range c.Messages {
		messages[i] = &Message{Kind: wirev1.MessageKind(m.Kind), Tick: m.Tick, Payload: m.Payload}
	}
	missing := func(index uint32) bool { return int(index) >= len(messages) }
	for _, stored := range c.Seats {
		if stored.Grant == nil || int(stored.Grant.Seat) >= len(s.seats) || slices.ContainsFunc(stored.Outbox, missing) {
			return errors.New("the checkpoint has a malformed seat")
		}
		seat := &Seat{
			Grant: stored.Grant, Session: stored.Session, Restarted: stored.Restarted, Rewound: stored.Rewound, Connected: stored.Connected,
			AwaySince: stored.AwaySince, CommandPosition: stored.CommandPosition,
			Outbox: Outbox{Position: stored.EventPosition, Lost: stored.Lost},
			input:  stored.Input.GetPayload(), viewLag: stored.Input.GetBehind(), inputTick: stored.InputTick,
		}
		for _, index := range stored.Outbox {
			seat.Outbox.Add(messages[index])
		}
		s.seats[stored.Grant.Seat] = seat
	}
	return nil
}
