package client

import (
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/quality"
)

// Info describes the match and this client's place in it.
type Info struct {
	MatchID, Game string
	GameVersion   int
	// TickRate and SnapshotRate are per second.
	TickRate, SnapshotRate int
	Lockstep               bool

	PlayerID string
	// Seat is game.Spectator for a spectator.
	Seat game.Seat
	Team int

	// Node, Epoch and Transport are those of the newest link.
	Node      string
	Epoch     uint64
	Transport Transport
}

// Stats counts what a client has done since Join.
type Stats struct {
	Quality                          Quality
	Resumes, Resyncs, HashMismatches uint64
	// InputsMissed were not at the server when their tick ran.
	InputsSent, InputsMissed uint64
	// Snapshots counts frames in a lockstep match.
	Snapshots uint64
	// EntityUpdates counts the entities that those added or changed.
	EntityUpdates uint64
	// Dropped counts packets from the server that were malformed or repeated.
	Dropped uint64
	// BytesSent and BytesReceived are payload bytes on the sockets of the links that opened.
	BytesSent, BytesReceived uint64
}

// Info describes the match.
func (c *Client) Info() Info {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.machine.Welcome()
	info := Info{
		MatchID: w.MatchId, Game: w.Game, GameVersion: int(w.GameVersion),
		TickRate: int(w.TickRate), SnapshotRate: int(w.SnapshotRate), Lockstep: w.Lockstep,
		PlayerID: w.PlayerId, Seat: game.Seat(w.Seat), Team: int(w.Team),
		Node: w.Node, Epoch: w.Epoch, Transport: Transport(c.machine.Target().Kind),
	}
	if w.Spectator {
		info.Seat = game.Spectator
	}
	return info
}

// Stats returns the counters, and the link's present quality.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.machine.Stats()
	stats := Stats{
		Quality: qualityOf(c.machine.Quality()),
		Resumes: s.Resumes, Resyncs: s.Resyncs, HashMismatches: s.HashMismatches,
		InputsSent: s.InputsSent, InputsMissed: s.InputsMissed, Snapshots: s.Snapshots, EntityUpdates: s.EntityUpdates, Dropped: s.Dropped,
	}
	stats.BytesSent, stats.BytesReceived = c.links.traffic()
	return stats
}

// Status returns the present state, which may be ahead of the updates that have been read.
func (c *Client) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return statusOf(c.machine.Status())
}

func qualityOf(level quality.Level, reading quality.Reading) Quality {
	return Quality{Level: Level(level), RTT: reading.RTT, Jitter: reading.Jitter, Loss: reading.Loss}
}
