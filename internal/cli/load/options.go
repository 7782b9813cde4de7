package load

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
)

const (
	probeGame = "probe"
	// maxPlayers stays below the ports of one address, since each bot has a socket.
	maxPlayers    = 50_000
	maxCommandsHz = 1000
)

// Options describe a run.
type Options struct {
	// APIs are the URLs of one or more nodes. Calls are spread over them.
	APIs   []string
	APIKey string
	// HTTP, if set, makes the calls, and must add the key itself.
	HTTP *http.Client

	// Game is ignored with a Queue, which names its own. Empty means probe.
	Game string
	// Queue sends the bots through the matchmaker, which then sets the size of the matches.
	Queue              string
	Players, MatchSize int
	// Duration counts from when all bots have joined.
	Duration  time.Duration
	Transport client.Transport
	// CommandsHz and SnapshotHz apply to probe. A zero SnapshotHz keeps its default.
	CommandsHz float64
	SnapshotHz int
	// Params are those of each match. They may be nil.
	Params *structpb.Struct
	// Games have the bots, beside probe's. In a game without one, the clients only watch.
	Games []game.Definition
	// Join is passed to every client.
	Join []client.Option

	// OnJoined is called with the ids of the matches when play begins. It must not block.
	OnJoined func(matches []string)
	// OnProgress is called a few times a second.
	OnProgress func(Progress)
}

// Progress is a run's state so far.
type Progress struct {
	Joined int
	// Played is zero while bots are joining.
	Played                  time.Duration
	CommandsSent, Snapshots uint64
}

// definition is zero for a game that is not among Games.
func (o *Options) definition() game.Definition {
	for _, def := range append(slices.Clip(o.Games), probe.Game) {
		if def.Name == o.Game {
			return def
		}
	}
	return game.Definition{}
}

func (o *Options) validate() error {
	seats := o.definition().MaxSeats
	switch {
	case len(o.APIs) == 0:
		return errors.New("--api: name at least one node")
	case o.Players < 1 || o.Players > maxPlayers:
		return fmt.Errorf("--players must be from 1 to %d, not %d", maxPlayers, o.Players)
	case o.Queue == "" && (o.MatchSize < 1 || o.MatchSize > game.MaxSeats):
		return fmt.Errorf("--match-size must be from 1 to %d, not %d", game.MaxSeats, o.MatchSize)
	case o.Queue == "" && seats > 0 && o.MatchSize > seats:
		return fmt.Errorf("--match-size is %d, and %s has at most %d seats", o.MatchSize, o.Game, seats)
	case o.Duration <= 0:
		return fmt.Errorf("--duration must be positive, not %v", o.Duration)
	case !(o.CommandsHz >= 0 && o.CommandsHz <= maxCommandsHz):
		return fmt.Errorf("--commands-hz must be from 0 to %d, not %v", maxCommandsHz, o.CommandsHz)
	case o.Queue != "" && o.Params != nil:
		return errors.New("--params cannot go with --queue, whose matches have the queue's own")
	case o.SnapshotHz < 0:
		return fmt.Errorf("--snapshot-hz must not be negative, but is %d", o.SnapshotHz)
	}
	return nil
}
