//go:build unix

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/lab/netsim/proxy"
	"github.com/rally/rally/internal/testcluster"
)

// The workload, which client/csharp/tests/Benchmarks.cs has too.
const (
	clientsOfAKind = 4
	commandSize    = 64
	commandPeriod  = 31 * time.Millisecond
	warmUp         = 5 * time.Second
)

// echoes has all kinds of client play at once, each in a match of its own.
func echoes(t testcluster.T, seconds int) {
	front := testcluster.FreeAddress(t)
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1, Config: neverOverloaded, Args: []string{"--public-udp", front}})
	link, err := proxy.Listen(proxy.Config{
		Listen: front, UDP: cluster.Nodes[0].UDP, Seed: 1,
		Profile: netsim.Profile{Delay: 50 * time.Millisecond, Jitter: 5 * time.Millisecond, Loss: 0.1},
	})
	must(t, err)
	defer link.Close()

	var group errgroup.Group
	csharp, golang := make([][]float64, len(testcluster.CSharpRuntimes)), make([][]float64, clientsOfAKind)
	for i, runtime := range testcluster.CSharpRuntimes {
		command := testcluster.CSharp(t, runtime, "echoes", fmt.Sprint(seconds))
		for range clientsOfAKind {
			token, _ := seat(t, cluster, "probe", nil)
			command.Args = append(command.Args, token)
		}
		group.Go(func() (err error) {
			csharp[i], err = figuresOf[[]float64](command)
			return err
		})
	}
	for i := range golang {
		token, _ := seat(t, cluster, "probe", nil)
		group.Go(func() (err error) {
			golang[i], err = goEchoes(token, time.Duration(seconds)*time.Second)
			return err
		})
	}
	must(t, group.Wait())

	table, reference := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), slices.Concat(golang...)
	fmt.Fprintln(table, "client at 10% loss\techoes\tp50 ms\tp99 ms\tp99 ÷ Go's\ttarget")
	fmt.Fprintf(table, "Go\t%d\t%.1f\t%.1f\t\t\n", len(reference), quantile(reference, 0.5), quantile(reference, 0.99))
	for i, delays := range csharp {
		ratio := quantile(delays, 0.99) / quantile(reference, 0.99)
		fmt.Fprintf(table, "C# on %s\t%d\t%.1f\t%.1f\t%.2f\t%s\n", testcluster.CSharpRuntimes[i], len(delays),
			quantile(delays, 0.5), quantile(delays, 0.99), ratio, verdict(ratio <= 1.1, "1.10"))
	}
	must(t, table.Flush())
}

func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[int(q*float64(len(values)-1))]
}

// goEchoes gives the milliseconds that each command took to come back.
func goEchoes(token string, duration time.Duration) (delays []float64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), duration+time.Minute)
	defer cancel()
	c, err := client.Join(ctx, token, client.WithTransport(client.UDP))
	if err != nil {
		return nil, err
	}
	defer c.Close()
	began := time.Now()
	go func() {
		for next, err := began, c.SetInput(make([]byte, probe.InputSize)); err == nil; next = next.Add(commandPeriod) {
			time.Sleep(time.Until(next))
			command := make([]byte, commandSize)
			binary.LittleEndian.PutUint64(command, uint64(time.Since(began)))
			_, err = c.Send(command)
		}
	}()
	for {
		update, err := c.Next(ctx)
		if err != nil {
			return nil, err
		}
		event, isEvent := update.(client.Event)
		if !isEvent {
			continue
		}
		switch sent := time.Duration(binary.LittleEndian.Uint64(event.Payload)); {
		case sent >= warmUp+duration:
			return delays, nil
		case sent >= warmUp:
			delays = append(delays, (time.Since(began)-sent).Seconds()*1000)
		}
	}
}
