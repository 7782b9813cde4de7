//go:build unix

// Package scenarios has the scripts of the conformance suite. docs/conformance.md lists them.
//
// None may depend on the machine's speed. So a client may reconnect at any moment, and that something
// does not happen is shown by what comes in its place.
package scenarios

import "github.com/rally/rally/conformance/internal/stage"

// All lists the scenarios.
var All = []stage.Scenario{
	{Name: "join/seats", Play: seats},
	{Name: "join/input", Play: input},
	{Name: "join/spectator", Play: spectator},
	{Name: "join/leave", Play: leave},
	{Name: "join/end", Play: end},
	{Name: "join/udp-blocked", Play: udpBlocked},
	{Name: "join/redirect", Play: redirect, Nodes: 2},
	{Name: "refusal/bad-token", Play: badToken},
	{Name: "refusal/expired", Play: expired},
	{Name: "refusal/seat-gone", Play: seatGone},
	{Name: "refusal/replaced", Play: replaced},
	{Name: "refusal/match-over", Play: matchOver, Nodes: 2},
	{Name: "refusal/wrong-version", Play: wrongVersion},
	{Name: "refusal/full", Play: full},
	{Name: "refusal/cannot-wake", Play: cannotWake},
	{Name: "refusal/unreachable", Play: unreachable},
	{Name: "resume/outage", Play: outage},
	{Name: "resume/new-link", Play: newLink},
	{Name: "resume/give-up", Play: giveUp},
	{Name: "resync/restart", Play: restart},
	{Name: "resync/overflow", Play: overflow},
	{Name: "loss", Play: loss},
	{Name: "fragments/messages", Play: largeMessages},
	{Name: "fragments/snapshots", Play: largeSnapshots},
	{Name: "typed/deltas", Play: typedDeltas},
	{Name: "typed/messages", Play: typedMessages},
	{Name: "requests", Play: requests},
	{Name: "sleep", Play: sleep},
	{Name: "lockstep/follow", Play: lockstepFollow},
	{Name: "lockstep/repair", Play: lockstepRepair},
	{Name: "drain", Play: drain, Nodes: 2},
	{Name: "kill", Play: kill, Nodes: 2},
	{Name: "lobby/queue", Play: lobbyQueue, Lobby: true},
	{Name: "lobby/cancel", Play: lobbyCancel, Lobby: true},
	{Name: "lobby/room", Play: lobbyRoom, Lobby: true},
	{Name: "lobby/rejoin", Play: lobbyRejoin, Lobby: true},
}
