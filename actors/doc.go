// Package actors runs a node's matches. Each connection, channel and match is a supervised
// protoactor actor, and one clock drives them all:
//
//	socket -> connection -> channel -> match -> channel -> connection -> socket
//
// The actors are shells. What they decide is in state machines that have no goroutine or clock:
// package session for connections and channels, and package owner for matches. Package sched has
// their mailboxes, workers and clock.
//
// Connections and channels run on their sender's goroutine. Matches, and so all game code, run on
// a pool of workers.
//
// The package is for Rally's own wiring. It is built from internal types, so other programs cannot
// use it.
package actors
