//go:build unix

package stage

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	maxLine = 1 << 20
	// exitWait is how long a driver has to exit once its input has ended.
	exitWait = 3 * time.Second
)

// driver is the process that plays one client, for all the scenarios at once.
type driver struct {
	command *exec.Cmd
	input   *os.File
	// alive ends, with the cause, when nothing more can be expected of the driver.
	alive  context.Context
	broken context.CancelCauseFunc
	exited chan struct{}
	spoke  atomic.Bool

	writing sync.Mutex
	mu      sync.Mutex
	// inboxes are never removed, since a player's last lines may come after its scenario.
	inboxes map[string]*inbox
}

func startDriver(ctx context.Context, shellCommand string) (*driver, error) {
	d := &driver{command: exec.Command("sh", "-c", shellCommand), exited: make(chan struct{}), inboxes: map[string]*inbox{}}
	// Unlike StdinPipe, this one takes a deadline.
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	d.input, d.command.Stdin, d.command.Stderr = ours, theirs, os.Stderr
	d.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := d.command.StdoutPipe()
	if err == nil {
		err = d.command.Start()
	}
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	d.alive, d.broken = context.WithCancelCause(ctx)
	go func() {
		defer close(d.exited)
		if err := d.read(output); err != nil {
			d.broken(err)
			_, _ = io.Copy(io.Discard, output)
		}
		d.broken(fmt.Errorf("the driver has exited: %w", cmp.Or(d.command.Wait(), errors.New("exit status 0"))))
	}()
	return d, nil
}

func (d *driver) read(output io.Reader) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		d.spoke.Store(true)
		name, rest, _ := strings.Cut(lines.Text(), " ")
		d.mu.Lock()
		to := d.inboxes[name]
		d.mu.Unlock()
		if to == nil {
			return fmt.Errorf("the driver wrote %q, which names no player: log to standard error", Brief(lines.Text()))
		}
		to.put(strings.Fields(rest))
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("the driver wrote a line of over %d bytes", maxLine)
	}
	return lines.Err()
}

func (d *driver) silenceHint() string {
	if d.spoke.Load() {
		return ""
	}
	return ". The driver has written nothing yet: does it flush each line?"
}

// enrol names a new player.
func (d *driver) enrol(record *transcript) *inbox {
	d.mu.Lock()
	defer d.mu.Unlock()
	in := &inbox{name: fmt.Sprint("p", len(d.inboxes)+1), transcript: record, changed: make(chan struct{}, 1)}
	d.inboxes[in.name] = in
	return in
}

// write leaves a driver that has exited to be reported by whoever waits for it.
func (d *driver) write(line string, patience time.Duration) {
	d.writing.Lock()
	defer d.writing.Unlock()
	if d.alive.Err() != nil {
		return
	}
	_ = d.input.SetWriteDeadline(time.Now().Add(patience))
	if _, err := d.input.WriteString(line + "\n"); errors.Is(err, os.ErrDeadlineExceeded) {
		d.broken(errors.New("the driver has stopped reading its input"))
	}
}

func (d *driver) stop() {
	_ = d.input.Close()
	select {
	case <-d.exited:
	case <-time.After(exitWait):
		_ = syscall.Kill(-d.command.Process.Pid, syscall.SIGKILL) // The shell, and all that it started.
	}
}
