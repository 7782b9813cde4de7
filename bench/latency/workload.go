package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/rally/rally/internal/lab/netsim"
)

const (
	messageSize = 64
	period      = time.Second / 60
	warmUp      = 5 * time.Second
	// coolDown keeps the stream going past the last message measured, whose repair may rely on it.
	coolDown = 2 * time.Second
	// patience is how long the last messages may take.
	patience = 30 * time.Second
)

// connector joins two sockets by a reliable, ordered stream. Closing an end ends its reads.
type connector func(client, server *netsim.Socket) (a, b io.ReadWriteCloser, err error)

// tally gathers the results of several links.
type tally struct {
	mu        sync.Mutex
	delays    []time.Duration
	wireBytes int
}

func (t *tally) add(delays []time.Duration, wireBytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.delays, t.wireBytes = append(t.delays, delays...), t.wireBytes+wireBytes
	slices.Sort(t.delays)
}

func (t *tally) quantile(q float64) time.Duration { return t.delays[int(q*float64(len(t.delays)-1))] }

func (t *tally) bytesPerMessage() float64 { return float64(t.wireBytes) / float64(len(t.delays)) }

// measure runs the workload on one link, in both directions.
func measure(connect connector, profile netsim.Profile, seed uint64, duration time.Duration, into *tally) error {
	client, server := netsim.Pipe(seed, profile)
	a, b, err := connect(client, server)
	if err != nil {
		return err
	}
	closeAll := sync.OnceFunc(func() { _ = errors.Join(a.Close(), b.Close(), client.Close(), server.Close()) })
	defer closeAll()
	defer time.AfterFunc(warmUp+duration+patience, closeAll).Stop()

	s := schedule{start: time.Now(), first: int(warmUp / period), end: int((warmUp + duration) / period)}
	var group sync.WaitGroup
	var errs [4]error
	group.Go(func() { errs[0] = s.send(a, client, 0, into) })
	// The two ends' ticks are not in step.
	group.Go(func() { errs[1] = s.send(b, server, period*2/5, into) })
	group.Go(func() { errs[2] = s.receive(a, into) })
	group.Go(func() { errs[3] = s.receive(b, into) })
	group.Wait()
	return errors.Join(errs[:]...)
}

// schedule numbers the messages. Those from first up to end are measured.
type schedule struct {
	start      time.Time
	first, end int
}

func (s schedule) total() int { return s.end + int(coolDown/period) }

func (s schedule) send(stream io.Writer, socket *netsim.Socket, phase time.Duration, into *tally) error {
	var before int
	for i := range s.total() {
		time.Sleep(time.Until(s.start.Add(phase + time.Duration(i)*period)))
		switch i {
		case s.first:
			socket.Outgoing(func(path *netsim.Path) { before = path.Stats.WireBytes })
		case s.end:
			socket.Outgoing(func(path *netsim.Path) { before -= path.Stats.WireBytes })
		}
		message := make([]byte, messageSize)
		binary.BigEndian.PutUint64(message, uint64(i))
		binary.BigEndian.PutUint64(message[8:], uint64(time.Since(s.start)))
		if _, err := stream.Write(message); err != nil {
			return err
		}
	}
	into.add(nil, -before)
	return nil
}

func (s schedule) receive(stream io.Reader, into *tally) error {
	var delays []time.Duration
	message := make([]byte, messageSize)
	for i := range s.total() {
		if _, err := io.ReadFull(stream, message); err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
		if got := binary.BigEndian.Uint64(message); got != uint64(i) {
			return fmt.Errorf("got message %d in place of %d", got, i)
		}
		if i >= s.first && i < s.end {
			delays = append(delays, time.Since(s.start)-time.Duration(binary.BigEndian.Uint64(message[8:])))
		}
	}
	into.add(delays, 0)
	return nil
}
