package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/step"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Lockstep keeps a local copy of a lockstep game in step with the server's. It reports the copy's
// hash when asked, and the server repairs a wrong one with a Checkpoint. It is not safe for
// concurrent use.
type Lockstep struct {
	client     *Client
	definition game.Definition
	runner     step.Runner
	state      game.State
	// input is that of the last step. Its players carry over to the next.
	input step.Input
}

// NewLockstep prepares to step the match that c has joined. The definition must be the server's
// version of the game. Its Services are never called.
func NewLockstep(c *Client, definition game.Definition) *Lockstep {
	return &Lockstep{client: c, definition: definition, runner: step.Runner{Services: definition.Services}}
}

// State is the game after the last frame, to be drawn and not changed. It is nil before the first
// Checkpoint, and each Checkpoint replaces it.
func (l *Lockstep) State() game.State { return l.state }

// Tick is the tick of State.
func (l *Lockstep) Tick() uint64 { return l.input.Number }

// Apply takes a Frame or a Checkpoint, and ignores other updates. An error means that the game
// cannot follow this match.
func (l *Lockstep) Apply(update Update) error {
	switch update := update.(type) {
	case Checkpoint:
		return l.load(update.checkpoint)
	case Frame:
		// Frames that do not follow on come before a checkpoint, which is on its way or was applied.
		if l.state != nil && update.frame.GetTick() == l.input.Number+1 {
			return l.step(update.frame)
		}
	}
	return nil
}

func (l *Lockstep) load(checkpoint *wirev1.LockstepCheckpoint) error {
	info, version := l.client.Info(), max(l.definition.Version, 1)
	if info.Game != l.definition.Name || int(checkpoint.GetGameVersion()) != version {
		return fmt.Errorf("the match plays %s version %d, not %s version %d", info.Game, checkpoint.GetGameVersion(), l.definition.Name, version)
	}
	state, err := l.definition.New(game.Setup{MatchID: info.MatchID, Seed: checkpoint.Seed, MaxSeats: int(checkpoint.MaxSeats), Params: checkpoint.Params})
	if err == nil {
		err = state.Load(checkpoint.Save, version)
	}
	if err != nil {
		return fmt.Errorf("load the checkpoint of tick %d: %w", checkpoint.Tick, err)
	}
	l.state, l.input = state, step.Input{Seed: checkpoint.Seed, Number: checkpoint.Tick, Labels: checkpoint.Labels}
	for _, p := range checkpoint.Players {
		l.input.Players = append(l.input.Players, game.Player{
			Seat: game.Seat(p.Seat), ID: p.PlayerId, Team: int(p.Team), Connected: p.Connected, Data: game.SeatData(p.Data),
		})
	}
	return nil
}

func (l *Lockstep) step(frame *wirev1.Frame) error {
	in := &l.input
	in.Number, in.Round, in.Rewound, in.OpenReports = frame.Tick, int(frame.Round), frame.Rewound, int(frame.OpenReports)
	in.Changes, in.Commands, in.Answers = in.Changes[:0], in.Commands[:0], in.Answers[:0]
	for _, c := range frame.Changes {
		change := game.Change{
			Kind: game.ChangeKind(c.Kind), Seat: game.Seat(c.Seat), PlayerID: c.PlayerId, Team: int(c.Team),
			Data: game.SeatData(c.Data), Cause: game.LeaveCause(c.Cause),
		}
		in.Changes, in.Players = append(in.Changes, change), applyChange(in.Players, change)
	}
	for i := range in.Players {
		in.Players[i].Saw = frame.Tick
	}
	for _, c := range frame.Commands {
		in.Commands = append(in.Commands, game.Command{Seat: game.Seat(c.Seat), Payload: c.Payload, ID: game.CommandID(c.Id)})
	}
	for _, a := range frame.Answers {
		in.Answers = append(in.Answers, game.Answer{Call: game.CallID(a.Call), Service: a.Service, Request: a.Request, Payload: a.Payload, Failure: a.Failure})
	}
	// A released node does not count the open calls for its clients.
	in.OpenCalls = max(in.OpenCalls-len(in.Answers), 0)
	if frame.OpenCalls != nil {
		in.OpenCalls = int(*frame.OpenCalls)
	}
	out := l.runner.Run(l.state, in)
	in.OpenCalls += len(out.Calls)
	if out.Labels != nil {
		in.Labels = out.Labels
	}
	if frame.WantHash {
		return l.reportHash()
	}
	return nil
}

// applyChange keeps the players sorted by seat.
func applyChange(players []game.Player, change game.Change) []game.Player {
	i, found := slices.BinarySearchFunc(players, change.Seat, func(p game.Player, seat game.Seat) int { return int(p.Seat - seat) })
	if found {
		players = slices.Delete(players, i, i+1)
	}
	if change.Kind == game.Left {
		return players
	}
	return slices.Insert(players, i, game.Player{
		Seat: change.Seat, ID: change.PlayerID, Team: change.Team, Connected: change.Kind != game.Dropped, Data: change.Data,
	})
}

func (l *Lockstep) reportHash() error {
	save, err := l.state.Save()
	if err != nil {
		return fmt.Errorf("save tick %d: %w", l.input.Number, err)
	}
	hash := step.Hash(save)
	now := l.client.lock()
	defer l.client.unlock()
	err = l.client.machine.ReportHash(l.input.Number, hash, now)
	// The server asks again soon, and the client's own end shows in its updates.
	if errors.Is(err, ErrSpectator) || errors.Is(err, ErrBacklog) || errors.Is(err, ErrClosed) {
		return nil
	}
	return err
}
