package dev

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/lab/child"
)

const (
	// firstPause lets a dead node's matches move before it is back.
	firstPause = time.Second
	// longestPause is reached by a node that keeps failing before it is ready.
	longestPause = 16 * time.Second
)

// node is one `rally node`, across its restarts.
type node struct {
	name, api string
	// release changes only while the node is not supervised.
	release *release
	// players is the HOST:PORT of its WebSockets and its lobby.
	players string
	// args hold addresses, which are the flags for its listeners.
	args, addresses, env []string
	output               io.Writer

	process atomic.Pointer[child.Process]
	ready   atomic.Bool
}

func (n *node) start() error {
	command := exec.Command(n.release.binary, slices.Concat([]string{"node"}, n.release.flags(), n.args)...)
	command.Env, command.Stdout, command.Stderr = slices.Clone(n.env), n.output, n.output
	process, err := child.Start(command)
	if err != nil {
		return fmt.Errorf("start %s: %w", n.name, err)
	}
	n.process.Store(process)
	return nil
}

func (n *node) serves() bool { return n.ready.Load() && !n.process.Load().Exited() }

func (n *node) kill() {
	if process := n.process.Load(); process != nil {
		process.Stop()
	}
}

func (n *node) waitReady(ctx context.Context) error {
	process := n.process.Load()
	for !n.answersReady(ctx) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-process.Done():
			return fmt.Errorf("%s did not start, for the reason above", n.name)
		case <-time.After(20 * time.Millisecond):
		}
	}
	n.ready.Store(true)
	return nil
}

func (n *node) answersReady(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.api+"/readyz", nil)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// supervise restarts the node whenever it exits, drained or dead, until ctx ends.
func (n *node) supervise(ctx context.Context, log *slog.Logger) {
	for pause := firstPause; ; {
		process := n.process.Load()
		select {
		case <-ctx.Done():
			return
		case <-process.Done():
		}
		n.ready.Store(false)
		if ctx.Err() == nil {
			log.Info("node exited", "node", n.name, "status", process.Status())
		}
		if !wait.Sleep(ctx, pause) {
			return
		}
		err := n.start()
		if err == nil {
			err = n.waitReady(ctx)
		}
		switch {
		case err == nil:
			pause = firstPause
			log.Info("node is back", "node", n.name, "pid", n.process.Load().Pid)
		case ctx.Err() == nil:
			pause = min(2*pause, longestPause)
			log.Error("restart failed", "error", err)
		}
	}
}
