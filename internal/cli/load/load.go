// Package load plays matches with bots on the real client, and checks Rally's promises from outside.
package load

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/base/wait"
)

const (
	// parallelJoins keeps a large run from looking like a handshake flood.
	parallelJoins = 64
	// settleTimeout is how long the last commands may go without any progress. It outlasts the time
	// for which a client tries to resume.
	settleTimeout = 35 * time.Second
	maxProblems   = 8
)

type run struct {
	Options
	api   *api
	id    uint32
	began time.Time
	bots  []*bot

	joined     atomic.Int64
	playing    atomic.Bool
	echo, gaps histogram

	mu       sync.Mutex
	matches  map[string]*match
	problems []string
}

// Run creates matches, plays them for the duration, waits for the last commands to come back, ends
// the matches and checks their results. An error means that play never began; Report.Err tells how
// it went. Cancelling ctx cuts the play short.
func Run(ctx context.Context, options Options) (Report, error) {
	if err := options.validate(); err != nil {
		return Report{}, err
	}
	options.Game = cmp.Or(options.Game, probeGame)
	r := &run{Options: options, api: newAPI(&options), id: rand.Uint32(), began: time.Now(), matches: map[string]*match{}} //nolint:gosec // The id is no secret.
	for i := range uint32(r.Players) {
		r.bots = append(r.bots, &bot{run: r, index: i, playerID: fmt.Sprintf("bot-%08x-%d", r.id, i), ledgers: map[uint32]*ledger{}})
	}
	allocate := r.createMatches
	if r.Queue != "" {
		allocate = r.queueUp
	}
	cleanup := context.WithoutCancel(ctx)
	if err := allocate(ctx); err != nil {
		r.endMatches(cleanup)
		return Report{}, err
	}

	report := Report{Game: r.Game, Players: r.Players, Matches: slices.AppendSeq([]string{}, maps.Keys(r.matches))}
	slices.Sort(report.Matches)
	playing, stop := context.WithCancel(cleanup)
	defer stop()
	var players sync.WaitGroup
	r.join(ctx, func(b *bot) { players.Go(func() { b.play(playing) }) })
	r.play(ctx, &report)
	r.settle(ctx)
	stop()
	players.Wait()
	r.tally(&report)
	r.endMatches(cleanup)
	for _, b := range r.bots {
		if b.client != nil {
			b.client.Close()
		}
	}
	report.Problems = r.problems
	return report, nil
}

func (r *run) join(ctx context.Context, joined func(*bot)) {
	var group errgroup.Group
	group.SetLimit(parallelJoins)
	// After a wave of failures, the rest would only make the user wait for the same answer.
	var failures atomic.Int64
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	for i, b := range r.bots {
		if b.match == nil {
			continue
		}
		group.Go(func() error {
			b.join(ctx)
			if b.client != nil {
				joined(b)
			} else if failures.Add(1) == parallelJoins {
				giveUp()
			}
			return nil
		})
		if r.OnProgress != nil && i%parallelJoins == 0 {
			r.OnProgress(Progress{Joined: int(r.joined.Load())})
		}
	}
	_ = group.Wait() // Errors went to the report.
}

// awaitFirstSnapshots holds the play until every probe bot sees its match, so that a fault at the
// very start is measured as a gap. A bot that never does is reported when the play ends.
func (r *run) awaitFirstSnapshots(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	waiting := func(b *bot) bool { return !b.done.Load() && b.lastSnapshot.Load() == 0 }
	for r.Game == probeGame && slices.ContainsFunc(r.bots, waiting) && wait.Sleep(ctx, 10*time.Millisecond) {
	}
}

func (r *run) play(ctx context.Context, report *Report) {
	r.awaitFirstSnapshots(ctx)
	start, before := time.Now(), r.stats()
	r.playing.Store(true)
	if r.OnJoined != nil {
		r.OnJoined(slices.Clone(report.Matches))
	}
	ctx, stop := context.WithTimeout(ctx, r.Duration)
	var senders sync.WaitGroup
	for _, b := range r.bots {
		if b.client != nil && r.Game == probeGame && r.CommandsHz > 0 {
			senders.Go(func() { b.sendCommands(ctx) })
		}
	}
	for slices.ContainsFunc(r.bots, func(b *bot) bool { return !b.done.Load() }) && wait.Sleep(ctx, 250*time.Millisecond) {
		if r.OnProgress != nil {
			r.OnProgress(Progress{Joined: int(r.joined.Load()), Played: time.Since(start), CommandsSent: r.commandsSent(), Snapshots: r.gaps.count()})
		}
	}
	stop()
	for _, b := range r.bots {
		b.closeGap()
	}
	r.playing.Store(false)
	after := r.stats()
	report.Seconds = time.Since(start).Round(time.Millisecond).Seconds()
	report.InputsSent, report.InputsMissed = after.InputsSent-before.InputsSent, after.InputsMissed-before.InputsMissed
	report.BytesUp, report.BytesDown = after.BytesSent-before.BytesSent, after.BytesReceived-before.BytesReceived
	report.Snapshots, report.EntityUpdates = after.Snapshots-before.Snapshots, after.EntityUpdates-before.EntityUpdates
	senders.Wait()
}

// settle waits until each bot that is still playing has seen every command of its match.
func (r *run) settle(ctx context.Context) {
	fewest, progress := ^uint64(0), time.Now()
	for {
		var awaited uint64
		for _, b := range r.bots {
			if !b.done.Load() {
				lost, _, _ := b.audit()
				awaited += lost
			}
		}
		if awaited < fewest {
			fewest, progress = awaited, time.Now()
		}
		timeout := settleTimeout
		if ctx.Err() != nil {
			timeout = time.Second
		}
		if awaited == 0 || time.Since(progress) > timeout {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (r *run) tally(report *Report) {
	for _, b := range r.bots {
		if b.failed.Load() {
			report.Failed++
		}
		if b.client != nil {
			lost, duplicated, reordered := b.audit()
			report.Lost += lost
			report.Duplicated += duplicated
			report.Reordered += reordered
		}
	}
	total := r.stats()
	report.Resumes, report.Resyncs, report.HashMismatches = total.Resumes, total.Resyncs, total.HashMismatches
	report.Joined, report.CommandsSent = int(r.joined.Load()), r.commandsSent()
	report.EchoMS, report.SnapshotGapMS = r.echo.quantiles(), r.gaps.quantiles()
}

func (r *run) commandsSent() (sent uint64) {
	for _, b := range r.bots {
		sent += uint64(b.numbered.Load())
	}
	return sent
}

func (r *run) stats() (total client.Stats) {
	for _, b := range r.bots {
		if b.client == nil {
			continue
		}
		stats := b.client.Stats()
		total.Resumes += stats.Resumes
		total.Resyncs += stats.Resyncs
		total.HashMismatches += stats.HashMismatches
		total.InputsSent += stats.InputsSent
		total.InputsMissed += stats.InputsMissed
		total.Snapshots += stats.Snapshots
		total.EntityUpdates += stats.EntityUpdates
		total.BytesSent += stats.BytesSent
		total.BytesReceived += stats.BytesReceived
	}
	return total
}

// problem keeps the first few distinct errors for the report.
func (r *run) problem(err error) {
	if err == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.problems) < maxProblems && !slices.Contains(r.problems, err.Error()) {
		r.problems = append(r.problems, err.Error())
	}
}
