//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/cards"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/replay"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

var (
	diaryGames      = testcluster.Games("diary", diaryGame(1), cards.Game)
	newerDiaryGames = testcluster.Games("newer diary", diaryGame(2), cards.Game)
)

// quickParking follows shortLeases.
const quickParking = "    parking: {after: 200ms, checkpointEvery: 300ms}\n"

func diaryGame(version int) game.Definition {
	return game.Definition{
		Name: "diary", Version: version, OldestSave: 1, MaxSeats: game.MaxSeats, SeatHold: time.Hour, SeatClaim: time.Hour, ParkFor: 24 * time.Hour,
		New: func(game.Setup) (game.State, error) { return &diary{version: version}, nil },
	}
}

// diary sleeps between commands, notes each, and answers it with all its notes.
type diary struct {
	Notes []string
	Alarm uint64
	// OnLoad is what version 1 does when it is loaded.
	OnLoad  string
	Ballast []byte
	version int
}

func (d *diary) Step(tick game.Tick) {
	if tick.Rewound() {
		d.Notes = append(d.Notes, "rewound")
	}
	if d.Alarm != 0 && tick.Number() >= d.Alarm {
		_ = tick.Report(fmt.Appendf(nil, `{"said": "%d ticks late"}`, tick.Number()-d.Alarm))
		d.Alarm = 0
	}
	for _, command := range tick.Commands() {
		verb, argument, _ := strings.Cut(string(command.Payload), " ")
		number, _ := strconv.Atoi(argument)
		switch verb {
		case "alarm":
			d.Alarm = tick.Number() + uint64(number)
		case "report":
			_ = tick.Report(fmt.Appendf(nil, `{"said": %q}`, argument))
		case "on-load":
			d.OnLoad = argument
		case "ballast":
			d.Ballast = make([]byte, number)
		}
		d.Notes = append(d.Notes, string(command.Payload))
		_ = tick.Reply(command.ID, []byte(strings.Join(d.Notes, ",")))
	}
	if d.Alarm != 0 {
		tick.SleepUntil(d.Alarm)
	} else {
		tick.SleepUntil(game.Forever)
	}
}

func (d *diary) Close(tick game.Tick, reason game.EndReason) {
	tick.End(fmt.Appendf(nil, `{"said": "%s: %s"}`, reason, strings.Join(d.Notes, ",")))
}

func (d *diary) View(view game.View)   { view.Add(game.Entity{ID: 1, Data: []byte{byte(len(d.Notes))}}) }
func (d *diary) Save() ([]byte, error) { return json.Marshal(d) }

func (d *diary) Load(save []byte, _ int) error {
	err := json.Unmarshal(save, d)
	switch {
	case d.version > 1:
	case d.OnLoad == "refuse":
		return errors.New("the ink has faded")
	case d.OnLoad == "overflow":
		bottomless(0)
	case d.OnLoad == "exit":
		os.Exit(2)
	}
	return err
}

// startParking gives a cluster that parks quickly, and its storage folder.
func startParking(t *testing.T, nodes int) (faulty, string) {
	dir := filepath.Join(t.TempDir(), "storage")
	return startFaulty(t, testcluster.Options{Nodes: nodes, Games: diaryGames, Config: quickParking, Args: []string{"--storage", dir}}), dir
}

// note sends a command, and fails unless the diary then holds just these notes.
func (s seated) note(command, want string) {
	s.t.Helper()
	if reply, err := s.Request(s.ctx, []byte(command)); err != nil || string(reply) != want {
		s.t.Fatalf("%q was answered with %q, %v, and not %q", command, reply, err, want)
	}
}

// parkedWith returns a match that has parked after one command, and its player's token.
func (f faulty) parkedWith(command string) (id, token string) {
	f.t.Helper()
	id, tokens := f.create("diary", "ada")
	ada := f.join(tokens[0])
	ada.note(command, command)
	ada.Close()
	f.parked(id)
	return id, tokens[0]
}

func (f faulty) parked(id string) *rallyv1.Match {
	f.t.Helper()
	return f.await(id, "the match to park", func(m *rallyv1.Match) bool {
		if m.GetResult() != nil {
			f.t.Fatalf("the match ended: %v", m.GetResult())
		}
		return m.GetState() == rallyv1.MatchState_MATCH_STATE_PARKED
	})
}

func (f faulty) now(id string) *rallyv1.Match {
	f.t.Helper()
	return f.await(id, "the match", func(*rallyv1.Match) bool { return true })
}

// stopAll stops every node at once, as for maintenance.
func (f faulty) stopAll() {
	f.t.Helper()
	for _, node := range f.Nodes {
		node.Terminate()
	}
	for _, node := range f.Nodes {
		f.must(node.Wait())
	}
}

func (f faulty) startAll(games string) {
	for _, node := range f.Nodes {
		node.Options.Games = games
		node.Restart()
	}
}

func (f faulty) sum(metric string, labels ...string) (sum float64) {
	for _, node := range f.Nodes {
		sum += node.Metric(metric, labels...)
	}
	return sum
}

// refusesToWake checks what a player and the API are told of a match that cannot be woken.
func (f faulty) refusesToWake(id, token string, code connect.Code, why string) {
	f.t.Helper()
	if _, err := client.Join(f.t.Context(), token); !errors.Is(err, client.ErrCannotWake) {
		f.t.Fatalf("a player was told %v", err)
	}
	_, err := f.matches().AddSeats(f.t.Context(), connect.NewRequest(&rallyv1.AddSeatsRequest{MatchId: id, Seats: []*rallyv1.SeatRequest{{PlayerId: "bo"}}}))
	if connect.CodeOf(err) != code || !strings.Contains(err.Error(), why) {
		f.t.Errorf("the API said %v, and not %v: %s", err, code, why)
	}
	if shown := f.parked(id).GetParkingError(); !strings.Contains(shown, why) {
		f.t.Errorf("GetMatch shows %q, and not %q", shown, why)
	}
}

// reports lists what the reports of every match said, and the results too.
func (f faulty) reports() (said []string) {
	f.t.Helper()
	listed, err := f.matches().ListResults(f.t.Context(), connect.NewRequest(&rallyv1.ListResultsRequest{IncludeReports: true}))
	f.must(err)
	for _, result := range listed.Msg.GetResults() {
		said = append(said, result.GetData().GetFields()["said"].GetStringValue())
	}
	return said
}

// verified waits until a match's replay has its ending.
func (f faulty) verified(id string) (report replay.Report) {
	f.t.Helper()
	testcluster.Eventually(f.t, "a replay up to the end", func() bool {
		stream, err := f.matches().GetReplay(f.t.Context(), connect.NewRequest(&rallyv1.GetReplayRequest{MatchId: id}))
		f.must(err)
		var file bytes.Buffer
		for stream.Receive() {
			file.Write(stream.Msg().GetChunk())
		}
		f.must(stream.Err())
		report, err = replay.Verify(&file, []game.Definition{diaryGame(1), cards.Game})
		f.must(err)
		return report.Ending != nil
	})
	return report
}

func checkpointsOf(dir, id string) []string {
	files, _ := filepath.Glob(filepath.Join(dir, "checkpoints", id, "*.checkpoint"))
	return files
}

// breakStorage makes a folder's checkpoints fail, by putting a file in their place.
func (f faulty) breakStorage(dir string) (mend func()) {
	path := filepath.Join(dir, "checkpoints")
	f.must(os.MkdirAll(path, 0o750))
	f.must(os.Rename(path, path+"-away"))
	f.must(os.WriteFile(path, nil, 0o600))
	return func() {
		link := path + "-link"
		f.must(os.Symlink(path+"-away", link))
		f.must(os.Rename(link, path))
	}
}

// awaitStored waits until a match's only checkpoint holds a note.
func (f faulty) awaitStored(dir, id, note string) {
	f.t.Helper()
	testcluster.Eventually(f.t, "a checkpoint with "+note, func() bool {
		files := checkpointsOf(dir, id)
		if len(files) != 1 {
			return false
		}
		stored, _ := os.ReadFile(files[0])
		return bytes.Contains(stored, []byte(note))
	})
}
