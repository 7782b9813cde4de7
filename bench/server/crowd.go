//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
)

const (
	crowdSize   = 2000
	crowdMoving = 200
	entitySize  = 16
)

// crowdGame is a large world in which everyone sees everything.
var crowdGame = game.Definition{
	Name: "crowd", TickRate: tickRate, SnapshotRate: 30, MaxSeats: 100,
	New: func(game.Setup) (game.State, error) { return new(crowd), nil },
	Bot: client.Bot(crowdBot),
}

type crowd [crowdSize * entitySize]byte

// Step moves a run of entities that slides through the world, so each has its turn.
func (c *crowd) Step(tick game.Tick) {
	for i := range uint64(crowdMoving) {
		binary.LittleEndian.PutUint64(c[(tick.Number()+i)%crowdSize*entitySize:], tick.Rand().Uint64())
	}
}

func (c *crowd) View(view game.View) {
	for i := range crowdSize {
		view.Add(game.Entity{ID: uint32(i + 1), Data: c[i*entitySize:][:entitySize]})
	}
}

func (c *crowd) Save() ([]byte, error) { return bytes.Clone(c[:]), nil }

func (c *crowd) Load(save []byte, _ int) error {
	if len(save) != len(c) {
		return errors.New("not a save of crowd")
	}
	copy(c[:], save)
	return nil
}

func crowdBot(ctx context.Context, c *client.Client) error {
	err := c.SetInput(make([]byte, inputSize))
	for err == nil {
		_, err = c.Next(ctx)
	}
	return err
}
