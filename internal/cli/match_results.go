package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/base/wait"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

type matchResults struct {
	callFlags
	After   string `placeholder:"CURSOR" help:"Only the results after this cursor."`
	Watch   bool   `help:"Go on printing results as they come."`
	Reports bool   `help:"Also list the reports of rounds."`
}

func (c *matchResults) Run(env *Env) error {
	api, err := c.client()
	if err != nil {
		return err
	}
	if c.Watch {
		return c.watch(env, api)
	}
	all := &rallyv1.ListResultsResponse{Cursor: c.After}
	for more := true; more; {
		page, err := api.Matches.ListResults(env.Context, connect.NewRequest(&rallyv1.ListResultsRequest{After: all.Cursor, PageSize: 1000, IncludeReports: c.Reports}))
		if err != nil {
			return err
		}
		all.Results, all.Cursor, more = append(all.Results, page.Msg.GetResults()...), page.Msg.GetCursor(), len(page.Msg.GetResults()) > 0
	}
	return c.show(env, all, func(t *table) {
		t.row("MATCH", "GAME", "ENDED", "REASON", "DATA")
		t.results(all.GetResults())
		t.row()
		t.row("To go on from here: --after " + all.GetCursor())
	})
}

// watch opens the stream again when its node goes, but not if it never worked.
func (c *matchResults) watch(env *Env, api *apiclient.Client) error {
	for cursor, worked := c.After, false; ; {
		stream, err := api.Matches.WatchResults(env.Context, connect.NewRequest(&rallyv1.WatchResultsRequest{After: cursor, IncludeReports: c.Reports}))
		if err == nil {
			for stream.Receive() {
				page := stream.Msg()
				cursor, worked = page.GetCursor(), true
				if len(page.GetResults()) == 0 {
					continue
				}
				if err := c.show(env, page, func(t *table) { t.results(page.GetResults()) }); err != nil {
					return errors.Join(err, stream.Close())
				}
			}
			err = cmp.Or(stream.Err(), stream.Close())
		}
		if env.Context.Err() != nil {
			return nil
		}
		if !worked || (connect.IsWireError(err) && connect.CodeOf(err) != connect.CodeUnavailable) {
			return err
		}
		fmt.Fprintf(env.Stderr, "rally: the stream broke, and goes on from %s: %v\n", cursor, err)
		wait.Sleep(env.Context, time.Second)
	}
}

func (t *table) results(results []*rallyv1.Result) {
	for _, result := range results {
		t.row(result.GetMatchId(), result.GetGame(), result.GetEndTime().AsTime().Format(time.RFC3339), reasonOf(result), compactJSON(result.GetData()))
	}
}

func reasonOf(result *rallyv1.Result) string {
	if result.GetReport() != 0 {
		return fmt.Sprintf("report %d, in round %d", result.GetReport(), result.GetRound())
	}
	reason := words(result.GetReason(), "END_REASON_")
	if result.GetDetail() != "" {
		reason += ": " + result.GetDetail()
	}
	return reason
}

type matchReplay struct {
	APIFlags
	ID     string `arg:"" help:"The match's id."`
	Output string `short:"o" required:"" placeholder:"FILE" help:"Where to save it, or - for standard output."`
}

// Run writes beside the output and then renames, so that a failure leaves an older file as it was.
func (c *matchReplay) Run(env *Env) error {
	if c.Output == "-" {
		return c.fetch(env, env.Stdout)
	}
	if existing, err := os.Lstat(c.Output); err == nil && !existing.Mode().IsRegular() {
		return c.fetchInPlace(env)
	}
	partial, err := os.CreateTemp(filepath.Dir(c.Output), ".rally-replay-*")
	if err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	defer os.Remove(partial.Name())
	if err := cmp.Or(c.fetch(env, partial), partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), c.Output); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	fmt.Fprintf(env.Stdout, "Saved. To check it: rally replay verify %s\n", c.Output)
	return nil
}

// fetchInPlace is for a device, pipe or link, which a rename would replace.
func (c *matchReplay) fetchInPlace(env *Env) error {
	file, err := os.Create(c.Output)
	if err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	return cmp.Or(c.fetch(env, file), file.Close())
}

func (c *matchReplay) fetch(env *Env, out io.Writer) error {
	api, err := c.client()
	if err != nil {
		return err
	}
	stream, err := api.Matches.GetReplay(env.Context, connect.NewRequest(&rallyv1.GetReplayRequest{MatchId: c.ID}))
	if err != nil {
		return err
	}
	defer stream.Close()
	for stream.Receive() {
		if _, err := out.Write(stream.Msg().GetChunk()); err != nil {
			return fmt.Errorf("--output: %w", err)
		}
	}
	return stream.Err()
}
