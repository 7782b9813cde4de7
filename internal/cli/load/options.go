package load

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/cli/bots"
)

const (
	probeGame = "probe"
	// maxPlayers stays below the ports of one address, since each bot has a socket.
	maxPlayers    = 50_000
	maxCommandsHz = 1000
)

// Bot plays one seat until ctx or the match ends.
type Bot = bots.Bot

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
	// Bots play the games other than probe, by name. In a game without one, the clients only watch.
	Bots map[string]Bot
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

func (o *Options) validate() error {
	switch {
	case len(o.APIs) == 0:
		return errors.New("--api: name at least one node")
	case o.Players < 1 || o.Players > maxPlayers:
		return fmt.Errorf("--players must be from 1 to %d, not %d", maxPlayers, o.Players)
	case o.Queue == "" && (o.MatchSize < 1 || o.MatchSize > game.MaxSeats):
		return fmt.Errorf("--match-size must be from 1 to %d, not %d", game.MaxSeats, o.MatchSize)
	case o.Duration <= 0:
		return fmt.Errorf("--duration must be positive, not %v", o.Duration)
	case !(o.CommandsHz >= 0 && o.CommandsHz <= maxCommandsHz):
		return fmt.Errorf("--commands-hz must be from 0 to %d, not %v", maxCommandsHz, o.CommandsHz)
	case o.SnapshotHz < 0:
		return fmt.Errorf("--snapshot-hz must not be negative, but is %d", o.SnapshotHz)
	}
	return nil
}
