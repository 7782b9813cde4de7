// Package actors runs a node's matches. Each connection, channel and match is a supervised
// protoactor actor, and one clock drives them all:
//
//	socket -> connection -> channel -> match -> channel -> connection -> socket
//
// Connections and channels run on their sender's goroutine. Matches, and so all game code, run on
// a pool of workers.
//
// The package is exported only for Rally's own wiring, in terms of internal types. It is not for
// other programs, and may change in any release.
package actors
