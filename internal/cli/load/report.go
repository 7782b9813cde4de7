package load

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Report is what a run found. Inputs, snapshots, bytes and times cover the play alone; the other
// counts cover the whole run.
type Report struct {
	Game    string   `json:"game"`
	Players int      `json:"players"`
	Joined  int      `json:"joined"`
	Failed  int      `json:"failed"`
	Matches []string `json:"matches"`
	// Seconds is how long the play lasted.
	Seconds float64 `json:"seconds"`

	// Every bot of a match checks every command in it, so Lost, Duplicated and Reordered count a
	// command once for each bot that saw the fault.
	CommandsSent uint64 `json:"commands_sent"`
	Lost         uint64 `json:"lost"`
	Duplicated   uint64 `json:"duplicated"`
	Reordered    uint64 `json:"reordered"`

	Resumes        uint64 `json:"resumes"`
	Resyncs        uint64 `json:"resyncs"`
	HashMismatches uint64 `json:"hash_mismatches"`
	InputsSent     uint64 `json:"inputs_sent"`
	InputsMissed   uint64 `json:"inputs_missed"`
	Snapshots      uint64 `json:"snapshots"`
	// EntityUpdates counts the entities that those added or changed.
	EntityUpdates uint64 `json:"entity_updates"`

	EchoMS        Quantiles `json:"echo_ms"`
	SnapshotGapMS Quantiles `json:"snapshot_gap_ms"`
	BytesUp       uint64    `json:"bytes_up"`
	BytesDown     uint64    `json:"bytes_down"`

	// Problems says why bots failed and which results were wrong, without repeats.
	Problems []string `json:"problems,omitempty"`
}

// Err is nil if every bot played and every promise was kept.
func (r Report) Err() error {
	var faults []string
	note := func(count uint64, what string) {
		if count > 0 {
			faults = append(faults, fmt.Sprintf("%d %s", count, what))
		}
	}
	note(uint64(r.Players-r.Joined), "bots did not join")
	note(uint64(r.Failed), "bots failed")
	note(r.Lost, "commands lost")
	note(r.Duplicated, "commands duplicated")
	note(r.Reordered, "commands reordered")
	note(r.HashMismatches, "hash mismatches")
	faults = append(faults, r.Problems...)
	if len(faults) == 0 {
		return nil
	}
	return errors.New(strings.Join(faults, "; "))
}

// WriteTable prints the report for people.
func (r Report) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "players\t%d of %d joined, %d failed\n", r.Joined, r.Players, r.Failed)
	fmt.Fprintf(table, "matches\t%d of %s, played for %.1f s\n", len(r.Matches), r.Game, r.Seconds)
	if len(r.Matches) > 0 {
		fmt.Fprintf(table, "first match\t%s\n", r.Matches[0])
	}
	if r.CommandsSent > 0 {
		fmt.Fprintf(table, "commands\t%d sent, %d lost, %d duplicated, %d reordered\n", r.CommandsSent, r.Lost, r.Duplicated, r.Reordered)
		fmt.Fprintf(table, "echo\t%v\n", r.EchoMS)
	}
	fmt.Fprintf(table, "inputs\t%d sent, %d missed (%.2f%%)\n", r.InputsSent, r.InputsMissed, 100*float64(r.InputsMissed)/float64(max(r.InputsSent, 1)))
	fmt.Fprintf(table, "snapshots\t%d, with %d entity updates and %d hash mismatches\n", r.Snapshots, r.EntityUpdates, r.HashMismatches)
	fmt.Fprintf(table, "snapshot gap\t%v\n", r.SnapshotGapMS)
	fmt.Fprintf(table, "resumes\t%d, with %d resyncs\n", r.Resumes, r.Resyncs)
	fmt.Fprintf(table, "bytes\t%d up, %d down\n", r.BytesUp, r.BytesDown)
	return table.Flush()
}
