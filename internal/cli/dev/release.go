package dev

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/lab/child"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const (
	// RehearseCommand is the hidden command that has a new build play the replays in some files. It fails if the
	// game does, and prints a line for each match that the build has no game for.
	RehearseCommand = "dev-rehearse"
	// maxRehearsed bounds the matches that a build is tried on.
	maxRehearsed = 8
	// stepTimeout bounds a rehearsal, a node's start and its drain.
	stepTimeout = 30 * time.Second
	// strandedFor is how long a match that no new node can take holds up the rest.
	strandedFor = "10s"
	// maxProblem is the bytes shown of what a failed build printed.
	maxProblem = 4 << 10
)

// release is what nodes run.
type release struct {
	binary string
	// config is empty for the built-in queues. Once it has been found good, nodes get configCopy, if there is one.
	config, configCopy string
	// number counts the builds of --watch, and is otherwise 0.
	number uint32
	digest [sha256.Size]byte
	proven atomic.Bool
}

func (r *release) flags() []string {
	flags := []string{"--dev-queues"}
	if r.proven.Load() && r.config != "" {
		flags = []string{"--config", cmp.Or(r.configCopy, r.config)}
	} else if r.config != "" {
		flags = []string{"--config", r.config}
	}
	if r.number > 0 {
		flags = append(flags, fmt.Sprint("--dev-build=", r.number), "--drain-timeout="+strandedFor)
	}
	return flags
}

// rehearse tries a build on the running matches while they are still safe, since a drain cannot be called off.
func (c *cluster) rehearse(ctx context.Context, next *release) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	files := c.saveReplays(ctx)
	var stranded bytes.Buffer
	var complaint excerpt
	command := exec.CommandContext(ctx, next.binary, append([]string{RehearseCommand}, files...)...)
	command.Env, command.Stdout, command.Stderr = c.env, &stranded, &complaint
	if err := command.Run(); ctx.Err() != nil {
		return errors.New("the new build hangs")
	} else if err != nil {
		return fmt.Errorf("the new build fails:\n%s", cmp.Or(complaint.String(), err.Error()))
	}
	for line := range strings.Lines(stranded.String()) {
		// The game's own code may print too.
		if notice, isOurs := strings.CutPrefix(strings.TrimSpace(line), RehearseCommand+": "); isOurs {
			c.options.Log.Warn(notice)
			c.board.update(func(s *status) { s.Notice = notice })
		}
	}
	return nil
}

// saveReplays gives what it can: a match without one is only not rehearsed.
func (c *cluster) saveReplays(ctx context.Context) (files []string) {
	api := apiclient.New(c.livingNode().api, c.options.APIKey).Matches
	listed, err := api.ListMatches(ctx, connect.NewRequest(&rallyv1.ListMatchesRequest{PageSize: maxRehearsed}))
	if err != nil {
		return nil
	}
	for i, match := range listed.Msg.GetMatches() {
		stream, err := api.GetReplay(ctx, connect.NewRequest(&rallyv1.GetReplayRequest{MatchId: match.GetId()}))
		if err != nil {
			continue
		}
		var replay []byte
		for stream.Receive() {
			replay = append(replay, stream.Msg().GetChunk()...)
		}
		_ = stream.Close()
		if file := filepath.Join(c.dir, fmt.Sprint("replay-", i)); os.WriteFile(file, replay, 0o600) == nil {
			files = append(files, file)
		}
	}
	return files
}

// replace moves every match to a release. The nodes must keep their names and ports, which tokens and scripts
// hold, so a spare node has the matches while they restart. After an error before moved, nothing has changed.
func (c *cluster) replace(ctx context.Context, next *release, moved func()) error {
	spare, err := c.startSpare(ctx, next)
	if err != nil {
		return err
	}
	c.stopSupervising()
	defer c.supervise(ctx)
	old := c.everyNode()
	c.spare.Store(spare)
	c.release.Store(next)
	c.drain(ctx, old...)
	moved()
	for _, n := range c.nodes {
		n.release = next
	}
	if err := c.start(ctx, c.nodes); err != nil {
		// The spare keeps the matches until the next build.
		return err
	}
	c.drain(ctx, spare)
	c.spare.Store(nil)
	pids := make([]int, len(c.nodes))
	for i, n := range c.nodes {
		pids[i] = n.process.Load().Pid
	}
	c.options.Log.Info("nodes are back", "pids", pids)
	return nil
}

func (c *cluster) startSpare(ctx context.Context, next *release) (*node, error) {
	spare, err := c.newNode(fmt.Sprint("spare-", next.number), next, func(int) int { return 0 })
	if err != nil {
		return nil, err
	}
	// Fixed addresses among the flags for every node are not the spare's.
	spare.args = slices.Concat(spare.args, spare.addresses)
	var complaint excerpt
	spare.output = &gate{held: &complaint, open: &next.proven, next: spare.output}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := c.start(ctx, []*node{spare}); err != nil {
		spare.kill()
		return nil, fmt.Errorf("the new build does not start:\n%s", cmp.Or(complaint.String(), err.Error()))
	}
	next.proven.Store(true)
	return spare, nil
}

// drain returns once the nodes have exited. It asks through the API, since Windows has no SIGTERM.
func (c *cluster) drain(ctx context.Context, nodes ...*node) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var draining sync.WaitGroup
	for _, n := range nodes {
		draining.Go(func() {
			defer n.kill()
			served := n.serves()
			n.ready.Store(false)
			for api := apiclient.New(n.api, c.options.APIKey).Cluster; served && !n.process.Load().Exited(); {
				// A node with nothing to move may exit before it answers, so its exit is the only answer that counts.
				_, _ = api.DrainNode(ctx, connect.NewRequest(&rallyv1.DrainNodeRequest{Name: n.name}))
				select {
				case <-n.process.Load().Done():
				case <-time.After(time.Second):
				case <-ctx.Done():
					return
				}
			}
		})
	}
	draining.Wait()
}

// keepRunning runs a command of the newest build, again whenever it ends.
func (c *cluster) keepRunning(ctx context.Context, args []string) {
	for again := true; again; again = wait.Sleep(ctx, time.Second) {
		command := exec.Command(c.release.Load().binary, slices.Concat(args, c.APIs())...)
		command.Env, command.Stderr = slices.Clone(c.env), c.options.NodeOutput
		if process, err := child.Start(command); err == nil {
			stop := context.AfterFunc(ctx, process.Stop)
			_ = process.Wait() // It has said why.
			stop()
		}
	}
}

// excerpt keeps the start of what a process prints, where a panic has its cause.
type excerpt struct {
	mu   sync.Mutex
	text []byte
}

func (e *excerpt) Write(data []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.text = append(e.text, data[:min(len(data), maxProblem-len(e.text))]...)
	return len(data), nil
}

func (e *excerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.TrimSpace(string(e.text))
}

// gate holds back what a node prints until it is known to work, so that a failure is shown once.
type gate struct {
	held, next io.Writer
	open       *atomic.Bool
}

func (g *gate) Write(data []byte) (int, error) {
	if g.open.Load() {
		return g.next.Write(data)
	}
	return g.held.Write(data)
}
