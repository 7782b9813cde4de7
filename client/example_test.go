package client_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/skirmish"
)

// token comes from CreateMatch or a ticket, by way of the studio's own service.
var token string

func ExampleJoin() {
	ctx := context.Background()
	c, err := client.Join(ctx, token)
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()

	if _, err := c.Send([]byte("hello")); err != nil {
		log.Print(err)
	}
	for {
		update, err := c.Next(ctx)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				log.Print(err)
			}
			return
		}
		switch update := update.(type) {
		case client.Status:
			fmt.Println(update.State, update.Reason)
		case client.Event:
			fmt.Printf("event %s\n", update.Payload)
		case *client.Snapshot:
			fmt.Println(len(update.Entities), "entities at tick", update.Tick)
		}
	}
}

func ExampleJoin_refusal() {
	_, err := client.Join(context.Background(), "not a token")
	fmt.Println(errors.Is(err, client.ErrBadToken))
	// Output: true
}

// position reads a game in which each seat's entity is its distance from the start.
func position(snapshot *client.Snapshot, id uint32) float64 {
	data, ok := snapshot.Find(id)
	if !ok {
		return 0
	}
	return float64(binary.BigEndian.Uint32(data))
}

func ExamplePredictor() {
	c, err := client.Join(context.Background(), token)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	seat := uint32(c.Info().Seat)

	me := client.Predictor[float64]{
		Restore: func(s *client.Snapshot) float64 { return position(s, seat) },
		Step: func(x float64, input []byte) float64 {
			if len(input) == 0 {
				return x
			}
			return x + float64(input[0])
		},
	}
	rival := client.Interpolator[float64]{
		Decode: func(s *client.Snapshot) float64 { return position(s, 1-seat) },
		Blend:  func(from, to, fraction float64) float64 { return from + (to-from)*fraction },
	}
	for ; c.Status().State < client.Failed; time.Sleep(time.Second / 60) {
		for update, ok := c.Poll(); ok; update, ok = c.Poll() {
			if event, ok := update.(client.Event); ok {
				fmt.Printf("event %s\n", event.Payload)
			}
		}
		mine, _ := me.Predict(c)
		theirs, _ := rival.Sample(c)
		fmt.Println("draw", mine, theirs)
		if err := c.SetInput([]byte{1}); err != nil {
			log.Print(err)
		}
	}
}

func ExampleLockstep() {
	ctx := context.Background()
	c, err := client.Join(ctx, token)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	local := client.NewLockstep(c, skirmish.Game)
	for {
		update, err := c.Next(ctx)
		if err == nil {
			err = local.Apply(update)
		}
		if err != nil {
			log.Print(err)
			return
		}
		if local.State() != nil {
			fmt.Println("draw tick", local.Tick())
		}
	}
}
