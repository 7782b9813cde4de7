// Package crash lets a process say what killed it. A monitor, which is the same program started
// again, reads Go's crash output from a pipe and acts on it.
//
// The dying process cannot exit until the monitor has read all of that output. So the monitor acts
// before the process's sockets close, and before its exit takes the rest of a container with it.
package crash

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

const (
	monitorVariable = "RALLY_CRASH_MONITOR"
	// maxHold is how long a dying process is kept waiting. The monitor then goes on alone, if it can.
	maxHold = 3 * time.Second
	// maxWork bounds the monitor's life after the crash.
	maxWork = 30 * time.Second
)

// Monitor is a running monitor. A process has at most one.
type Monitor struct {
	pipe *os.File
	done chan struct{}
}

// Start runs a monitor, and hands it a briefing, which may hold secrets. The program must call
// Serve before it does anything else.
func Start(briefing []byte) (*Monitor, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("start the crash monitor: %w", err)
	}
	defer reader.Close()
	m := &Monitor{pipe: writer, done: make(chan struct{})}
	if err := m.start(reader, briefing); err != nil {
		m.Stop()
		return nil, fmt.Errorf("start the crash monitor: %w", err)
	}
	return m, nil
}

func (m *Monitor) start(stdin *os.File, briefing []byte) error {
	shrink(m.pipe)
	program, err := executable()
	command := exec.Command(program, "crash-monitor")
	command.Args[0], command.Stdin, command.Stderr = os.Args[0], stdin, os.Stderr
	command.Env = append(os.Environ(), monitorVariable+"=1")
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		close(m.done)
		return err
	}
	go func() {
		defer close(m.done)
		_ = command.Wait()
	}()
	if _, err := m.pipe.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(briefing))), briefing...)); err != nil {
		return err
	}
	// With every goroutine in it, the output is always more than the pipe holds.
	debug.SetTraceback("all")
	return errors.Join(showLabels(), debug.SetCrashOutput(m.pipe, debug.CrashOptions{}))
}

func showLabels() error {
	const setting = "tracebacklabels=1"
	settings := os.Getenv("GODEBUG")
	if strings.HasSuffix(settings, setting) {
		return nil
	}
	return os.Setenv("GODEBUG", strings.TrimPrefix(settings+","+setting, ","))
}

// Done is closed when the monitor has exited.
func (m *Monitor) Done() <-chan struct{} { return m.done }

// Stop ends the monitor, and waits for it.
func (m *Monitor) Stop() {
	_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
	_ = m.pipe.Close()
	<-m.done
}

// Serve does nothing, except in a monitor. There it waits for the process to die, calls handle if
// that left a report, and exits.
func Serve(handle func(ctx context.Context, briefing []byte, report Report)) {
	if os.Getenv(monitorVariable) == "" {
		return
	}
	// A signal to the whole process group starts a drain, during which the node may still crash.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	briefing, err := readBriefing(os.Stdin)
	if err != nil {
		os.Exit(1)
	}
	if report, ok := read(os.Stdin); ok {
		ctx, cancel := context.WithTimeout(context.Background(), maxWork)
		release := time.AfterFunc(maxHold, func() { _, _ = io.Copy(io.Discard, os.Stdin) })
		handle(ctx, briefing, report)
		cancel()
		release.Stop()
		// A write to a closed pipe would be a signal in the middle of the process's own report.
		_, _ = io.Copy(io.Discard, os.Stdin)
	}
	os.Exit(0)
}

func readBriefing(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, int64(size)))
}
