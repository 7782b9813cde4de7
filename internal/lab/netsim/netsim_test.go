package netsim

import (
	"encoding/binary"
	"errors"
	"math"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var epoch = time.Unix(1_000_000, 0)

type arrival struct {
	number int
	took   time.Duration
}

// run sends a 72-byte packet, 100 bytes on the wire, every millisecond.
func run(path *Path, count int) (arrivals []arrival) {
	sentAt := func(number int) time.Time { return epoch.Add(time.Duration(number) * time.Millisecond) }
	collect := func(until time.Time) {
		for at, ok := path.Next(); ok && !at.After(until); at, ok = path.Next() {
			packet, _ := path.Receive(at)
			number := int(binary.BigEndian.Uint32(packet))
			arrivals = append(arrivals, arrival{number, at.Sub(sentAt(number))})
		}
	}
	for number := range count {
		collect(sentAt(number))
		path.Send(sentAt(number), binary.BigEndian.AppendUint32(make([]byte, 0, 72), uint32(number))[:72])
	}
	collect(epoch.Add(time.Hour))
	return arrivals
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > want/20 {
		t.Errorf("%s = %.3f, want %.3f", what, got, want)
	}
}

func TestSeedDecidesTheFaults(t *testing.T) {
	profile := Profile{Jitter: 9 * time.Millisecond, Loss: 0.2, Duplicate: 0.1, Reorder: 0.1}
	up, down := NewPaths(1, profile)
	first := run(up, 500)
	if !slices.Equal(first, run(NewPath(1, profile), 500)) {
		t.Error("the same seed gave other faults")
	}
	if slices.Equal(first, run(down, 500)) || slices.Equal(first, run(NewPath(2, profile), 500)) {
		t.Error("another direction or seed gave the same faults")
	}
}

func TestLossAndBurstLength(t *testing.T) {
	for burst, meanRun := range map[float64]float64{0: 1 / 0.9, 3: 3} {
		arrivals, runs := run(NewPath(1, Profile{Loss: 0.1, Burst: burst}), 100_000), 0
		for i := 1; i < len(arrivals); i++ {
			if arrivals[i].number != arrivals[i-1].number+1 {
				runs++
			}
		}
		lost := float64(100_000 - len(arrivals))
		near(t, "loss", lost/100_000, 0.1)
		near(t, "run of losses", lost/float64(runs), meanRun)
	}
}

func TestDelayJitterDuplicatesAndReordering(t *testing.T) {
	arrivals := run(NewPath(1, Profile{Delay: 50 * time.Millisecond, Jitter: 4 * time.Millisecond, Duplicate: 0.5}), 10_000)
	var total time.Duration
	for _, a := range arrivals {
		total += a.took - 50*time.Millisecond
		if a.took < 50*time.Millisecond || a.took > 54*time.Millisecond {
			t.Fatalf("a packet took %v", a.took)
		}
	}
	near(t, "arrivals", float64(len(arrivals)), 15_000)
	near(t, "mean jitter in ms", total.Seconds()*1000/float64(len(arrivals)), 2)

	held := slices.DeleteFunc(run(NewPath(1, Profile{Reorder: 0.25}), 20_000), func(a arrival) bool { return a.took == 0 })
	near(t, "packets held back", float64(len(held)), 5000)
}

func TestRateCapQueuesAndThenDrops(t *testing.T) {
	arrivals := run(NewPath(1, Profile{Rate: 50_000, Queue: 100 * time.Millisecond}), 10_000)
	near(t, "arrivals", float64(len(arrivals)), 5000)
	near(t, "last delay in s", arrivals[len(arrivals)-1].took.Seconds(), 0.1)
}

func TestOutage(t *testing.T) {
	path := NewPath(1, Profile{})
	path.Outage(epoch.Add(2*time.Millisecond), 2*time.Millisecond)
	if got := run(path, 5); !slices.Equal(got, []arrival{{0, 0}, {1, 0}, {4, 0}}) || path.Stats != (Stats{5, 2, 500}) {
		t.Errorf("got %v, %+v", got, path.Stats)
	}
}

func TestPipeRunsInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := Pipe(1, Profile{Delay: time.Hour})
		began, buffer := time.Now(), make([]byte, 10)
		go func() { _, _ = client.Write([]byte("ping")) }()
		_ = server.SetDeadline(began.Add(time.Minute))
		if _, err := server.Read(buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("before the packet is due: %v", err)
		}
		_ = server.SetDeadline(time.Time{})
		if n, _ := server.Read(buffer); string(buffer[:n]) != "ping" || time.Since(began) != time.Hour {
			t.Errorf("got %q after %v", buffer[:n], time.Since(began))
		}
		time.AfterFunc(time.Second, func() { server.Close() })
		if _, err := server.Read(buffer); !errors.Is(err, net.ErrClosed) {
			t.Errorf("when closed: %v", err)
		}
	})
}
