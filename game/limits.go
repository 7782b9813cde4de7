package game

import "time"

// What a match can hold. Sizes are in bytes. A view, save or result over its limit ends the match
// with a message that names the limit.
const (
	// MaxSeats bounds the seats of a match. Team numbers are below it too.
	MaxSeats = 128
	// MaxInput leaves room in one datagram for eight inputs.
	MaxInput = 96
	// MaxMessage bounds a command and its reply, an event, a call and its answer.
	MaxMessage = 64 << 10
	// MaxView bounds what one viewer sees, with each entity counted as its Data plus 8. The entities
	// that have no Position must fit it together. Of the others, the furthest are left out.
	MaxView = 256 << 10
	// MaxWorld bounds all the entities of a view, counted in the same way.
	MaxWorld = 16 << 20
	// MaxSave bounds what State.Save returns.
	MaxSave = 4 << 20
	// MaxResult bounds the data of a result, and of a report.
	MaxResult = 64 << 10
	// MaxCalls bounds the calls that await an answer.
	MaxCalls = 64
	// MaxReports bounds the reports that have yet to be stored, as while etcd is down.
	MaxReports = 16
	// MaxSeatData bounds the data of a seat.
	MaxSeatData = 4 << 10
	// MaxLabels bounds the labels of a match, and the next two their keys and values.
	MaxLabels     = 16
	MaxLabelKey   = 64
	MaxLabelValue = 256
	// MaxLifetime bounds each of a match's lifetimes. It is ten years.
	MaxLifetime = 87600 * time.Hour
	// MaxRewind bounds how far Player.Saw lies in the past.
	MaxRewind = 200 * time.Millisecond
)
