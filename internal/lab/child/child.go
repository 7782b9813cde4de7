// Package child starts processes that cannot outlive this one, however it ends.
package child

import (
	"io"
	"os"
	"os/exec"
	"runtime"
)

const tetherVariable = "RALLY_TETHERED"

// Process is a started child.
type Process struct {
	*os.Process
	done chan struct{}
	err  error
}

// Start runs command, whose Env must be set, in a process group of its own, so that Ctrl-C reaches
// only the parent. The child holds one end of a pipe as its standard input: see ExitWithParent.
func Start(command *exec.Cmd) (*Process, error) {
	command.Env = append(command.Env, tetherVariable+"=1")
	command.SysProcAttr = attributes()
	if _, err := command.StdinPipe(); err != nil {
		return nil, err
	}
	process := &Process{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the death signal when the thread that forked exits, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		process.Process = command.Process
		started <- err
		if err == nil {
			process.err = command.Wait()
			close(process.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return process, nil
}

// Done is closed once the process has exited and its output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether Done is closed.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait blocks until the process exits. The error is nil for status 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop kills the process and waits for it.
func (p *Process) Stop() {
	_ = p.Kill() // It fails only if the process is gone.
	<-p.done
}

// ExitWithParent makes a process that Start started exit when its parent does. In any other
// process it does nothing.
func ExitWithParent() {
	if os.Getenv(tetherVariable) == "" {
		return
	}
	_ = os.Unsetenv(tetherVariable)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
}

// Status waits for the process, and says how it ended.
func (p *Process) Status() string {
	if err := p.Wait(); err != nil {
		return err.Error()
	}
	return "exit status 0"
}
