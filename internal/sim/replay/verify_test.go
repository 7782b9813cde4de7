package replay

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

var update = flag.Bool("update", false, "write the fixture of the current format version")

func TestAReplayOfFormat1StillVerifies(t *testing.T) {
	if *update {
		must(t, os.WriteFile(fmt.Sprintf("testdata/format%d.replay", formatVersion), movedOnce(t), 0o600))
	}
	file, err := os.ReadFile("testdata/format1.replay")
	must(t, err)
	report, err := verify(file)
	must(t, err)
	const want = "match \"m-1\": counter version 1, epochs [1 2]\nverified 40 ticks and 5 hashes\nended at tick 40: finished\n"
	if report.String() != want {
		t.Errorf("got:\n%s", report)
	}
}

func TestVerifyNamesTheFirstTickThatDiffers(t *testing.T) {
	file := movedOnce(t)
	for stray, want := range map[uint64]DivergedError{
		4:  {Tick: 10},             // by a periodic hash
		12: {Tick: 15, Agreed: 10}, // by the next owner's checkpoint
		22: {Tick: 23, Agreed: 20}, // by an event
		40: {Tick: 40, Agreed: 30},
	} {
		_, err := Verify(bytes.NewReader(file), counterGame(1, stray))
		if got, ok := errors.AsType[*DivergedError](err); !ok || got.Tick != want.Tick || got.Agreed != want.Agreed || got.Cause != nil {
			t.Errorf("going wrong at tick %d gave %v, want %v", stray, err, &want)
		}
	}
}

func TestADivergenceShowsWhatDiffers(t *testing.T) {
	for stray, want := range map[uint64]string{4: "at tick 15, the state differs in:\n  the save, from byte 0: ", 22: "\n  events[0]"} {
		if _, err := Verify(bytes.NewReader(movedOnce(t)), counterGame(1, stray)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("going wrong at tick %d gave %v", stray, err)
		}
	}
}

func TestSeekReachesEachTickThatAFileStillHas(t *testing.T) {
	file, p := movedOnce(t), play(t, 1)
	for _, length := range []int{len(file), len(file) * 3 / 4} {
		for tick := range uint64(lastTick + 1) {
			place, err := Seek(t.Context(), bytes.NewReader(file[:length]), counterGame(1, 0), tick)
			must(t, err)
			reached := place.Match.Tick()
			checkpoint, _ := place.Match.Checkpoint()
			if !bytes.Equal(checkpoint, p.checkpoints[reached]) || (reached == tick) != (place.Short == nil) || length == len(file) && reached != tick {
				t.Errorf("in %d bytes, tick %d led to tick %d: %v", length, tick, reached, place.Short)
			}
		}
	}
	if _, err := Seek(t.Context(), bytes.NewReader(file), counterGame(2, 0), 5); !errors.Is(err, ErrOtherGame) {
		t.Errorf("another version gave %v", err)
	}
}

func TestSeekingATickThatWasSleptThroughSaysSo(t *testing.T) {
	p := play(t, 1)
	file := appendRecord(appendPreamble(nil), record{kindCheckpoint, 3, p.checkpoints[3]})
	waking, err := (&logv1.Entry{Tick: 20}).MarshalVT()
	must(t, err)
	file = appendRecord(file, record{kindEntry, 20, waking})
	for tick, want := range map[uint64]string{3: "", 4: "the match slept from tick 3 until 20", 19: "the match slept from tick 3 until 20"} {
		place, err := Seek(t.Context(), bytes.NewReader(file), counterGame(1, 0), tick)
		if must(t, err); place.Note(tick) != want {
			t.Errorf("tick %d has the note %q", tick, place.Note(tick))
		}
	}
}

func TestAFileCutAtAnyByteVerifiesUpToItsLastWholeTick(t *testing.T) {
	file := movedOnce(t)
	var reached []uint64
	for length := range file {
		report, err := verify(file[:length])
		if errors.Is(err, ErrTruncated) && reached == nil {
			continue
		}
		if err != nil || !strings.Contains(report.String(), fmt.Sprintf("truncated: it was verified up to its last whole tick, %d\n", report.Ticks)) {
			t.Fatalf("%d bytes gave %v and:\n%s", length, err, report)
		}
		reached = append(reached, report.LastTick)
	}
	if !slices.IsSorted(reached) || len(slices.Compact(reached)) != lastTick+1 {
		t.Errorf("the cuts reached the ticks %v", reached)
	}
}

func TestATailOfZerosCountsAsACut(t *testing.T) {
	file := movedOnce(t)
	closing := len(appendRecord(nil, record{kind: kindClose}))
	report, err := verify(append(file[:len(file)-closing], make([]byte, 4096)...))
	if err != nil || !report.Truncated || report.Ticks != lastTick {
		t.Errorf("got %v and:\n%s", err, report)
	}
}

func TestAFlippedBitAnywhereIsReported(t *testing.T) {
	file := movedOnce(t)
	for at := range file {
		want := "is corrupt"
		if at < len(magic) {
			want = "not a Rally replay"
		} else if at < len(magic)+2 {
			want = "format version"
		}
		damaged := slices.Clone(file)
		damaged[at] ^= 1 << (at % 8)
		if _, err := verify(damaged); !strings.Contains(fmt.Sprint(err), want) {
			t.Fatalf("byte %d gave %v, want %q", at, err, want)
		}
	}
}

func TestAnotherGameOrVersionIsNamed(t *testing.T) {
	file := movedOnce(t)
	if _, err := Verify(bytes.NewReader(file), nil); !errors.Is(err, ErrOtherGame) || !strings.Contains(err.Error(), `no game "counter"`) {
		t.Errorf("with no such game: %v", err)
	}
	_, err := Verify(bytes.NewReader(file), counterGame(2, 0))
	if !errors.Is(err, ErrOtherGame) || !strings.Contains(err.Error(), "counter version 1 made it, and this binary has version 2") {
		t.Errorf("with a newer version: %v", err)
	}
}

func TestAMatchThatWasUpgradedVerifiesInPartsByVersion(t *testing.T) {
	r := newRecorder(t, DefaultSettings())
	play(t, 1).own(r, 1, 0, 15).Close()
	play(t, 2).own(r, 2, 15, lastTick).Close()
	file := fetch(t, r)
	for version, want := range map[int]string{1: "ticks 16 to 40 were not checked: version 2", 2: "ticks 1 to 15 were not checked: version 1"} {
		report, err := Verify(bytes.NewReader(file), counterGame(version, 0))
		if err != nil || len(report.Caveats()) != 1 || !strings.Contains(report.String(), want) {
			t.Errorf("version %d gave %v and:\n%s", version, err, report)
		}
	}
}

func TestAnUnknownKindOfRecordIsSkipped(t *testing.T) {
	file := slices.Insert(movedOnce(t), len(magic)+2, appendRecord(nil, record{99, 1, []byte("from a later release")})...)
	if report, err := verify(file); err != nil || report.Ticks != lastTick {
		t.Errorf("got %v and:\n%s", err, report)
	}
}

// The checksums would stop nearly every mutant at the door, so the parts are also tried sealed.
func FuzzVerify(f *testing.F) {
	p := play(f, 1)
	f.Add(movedOnce(f), p.checkpoints[22], p.entries[23])
	f.Add([]byte(magic), p.checkpoints[0], p.entries[1])
	f.Fuzz(func(t *testing.T, file, checkpoint, entry []byte) {
		sealed := appendRecord(appendRecord(appendPreamble(nil), record{kindCheckpoint, 0, checkpoint}), record{kindEntry, 1, entry})
		for _, file := range [][]byte{file, sealed} {
			if report, err := verify(file); err == nil && (report.Game != "counter" || uint64(report.Ticks) > report.LastTick) {
				t.Errorf("passed with:\n%s", report)
			}
		}
	})
}
