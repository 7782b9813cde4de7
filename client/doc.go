// Package client plays in a Rally match from Go.
//
// [Join] takes a seat token and nothing else. From then on the client keeps itself connected, over
// UDP or WebSocket, through lost links and moves between nodes. The app sets its input with
// [Client.SetInput], sends reliable commands with [Client.Send], and reads what happens with
// [Client.Next] or, once a frame, with [Client.Poll].
//
// [Predictor] and [Interpolator] hide latency in a game of snapshots, and [Lockstep] steps a
// lockstep game.
package client
