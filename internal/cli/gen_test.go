package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
)

func gameShowing[T any](name string) game.Definition {
	types := typed.NewSchema()
	typed.NewEntity[T](types)
	return game.Definition{Name: name, Schema: types}
}

func expectGen(t *testing.T, games []game.Definition, want string, args ...string) {
	t.Helper()
	var output strings.Builder
	status := Run(&Env{Context: t.Context(), Games: games, Stdout: &output, Stderr: &output}, append([]string{"gen"}, args...))
	if got := fmt.Sprint(output.String(), "status ", status); !strings.Contains(got, want) {
		t.Errorf("gen %v gave %q, want %q", args, got, want)
	}
}

func TestGenSaysWhichGamesItCanWrite(t *testing.T) {
	type (
		Ship   struct{ HP uint8 }
		Broken struct{ Done chan int }
	)
	games := []game.Definition{{Name: "bytes"}, gameShowing[Ship]("ships"), gameShowing[Broken]("broken")}
	expectGen(t, games[:1], "no game in this binary declares types")
	expectGen(t, games[:2], "export interface Ship {")
	expectGen(t, games, "declares types: ships, broken\nstatus 1")
	expectGen(t, games[:2], "declares types: ships\nstatus 1", "--game=bytes")
	expectGen(t, games, "Broken.Done is a chan int", "--game=broken")
	expectGen(t, games, "--lang must be", "--lang=cobol")
	expectGen(t, games, "--check needs --out", "--check")
	expectGen(t, games, "Game.g.cs needs --lang cs", "--out=Game.g.cs")
}

func TestGenChecksItsFileAndOverwritesNoOther(t *testing.T) {
	type (
		Ship struct{ HP uint8 }
		Rock struct{ Size uint8 }
	)
	ships, rocks := []game.Definition{gameShowing[Ship]("a")}, []game.Definition{gameShowing[Rock]("a")}
	file := filepath.Join(t.TempDir(), "src", "game.ts")
	write := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expectGen(t, ships, "missing or out of date", "-o", file, "--check")
	expectGen(t, ships, "status 0", "-o", file)
	expectGen(t, rocks, "status 1", "-o", file, "--check")
	written, _ := os.ReadFile(file)
	write("\ufeff" + strings.ReplaceAll(string(written), "\n", "\r\n"))
	expectGen(t, ships, "status 0", "-o", file, "--check")
	expectGen(t, rocks, "status 0", "-o", file)
	expectGen(t, rocks, "status 0", "-o", file, "--check")
	write("a day's work")
	expectGen(t, ships, "was not written by rally gen", "-o", file)
	if kept, _ := os.ReadFile(file); string(kept) != "a day's work" {
		t.Errorf("the file holds %q", kept)
	}
}

// Each client's tests compile its file, and use it.
func TestGenWritesAwkwardTypes(t *testing.T) {
	type Point struct{ X, Y int16 }
	type outer = Point
	{
		type (
			Point struct{ Row uint8 }
			Game  struct {
				Here   Point
				There  outer
				Trail  [][2]outer `rally:"max=4"`
				Inline struct{ New, Class bool }
				Serial uint64
				Speed  float32 `rally:"range=0:9,step=0.5"`
			}
			class  struct{ Constructor string }
			Record struct{}
		)
		types := typed.NewSchema()
		typed.NewEntity[Game](types)
		typed.NewInput[outer](types)
		typed.NewCommand[class](types)
		typed.NewRequest[Record, Game](types)
		games, check := []game.Definition{{Name: "awkward", Schema: types}}, fmt.Sprint("--check=", !*update)
		expectGen(t, games, "status 0", "-o", "../../client/ts/test/gen/awkward.ts", check)
		expectGen(t, games, "status 0", "-o", cSharpTypes+"Awkward.g.cs", "--lang=cs", check)
	}
}

const cSharpTypes = "../../client/csharp/tests/Generated/"

type (
	oldHull uint8
	newHull uint8
)

func (oldHull) Enum() []string { return []string{"wood", "steel", "Steel"} }
func (newHull) Enum() []string { return []string{"glass", "steel", "wood"} }

// The C# client's tests play a server of either version with an app that was built for the other. The
// types also have names that C# keeps for itself.
func TestGenWritesTwoVersionsOfAGameInCSharp(t *testing.T) {
	type (
		Fire struct {
			Power int `rally:"range=1:9"`
		}
		Score struct{ Score, ToString, Schema, Game int16 }
		Rally struct{ System bool }
	)
	older, newer := typed.NewSchema(), typed.NewSchema()
	{
		type Ship struct {
			X    int `rally:"range=0:1000,lerp"`
			Gone bool
			Hull oldHull
			Name string  `rally:"len=4"`
			Guns []uint8 `rally:"max=2"`
		}
		type Stick struct{ X int8 }
		typed.NewEntity[Ship](older)
		typed.NewEntity[Score](older)
		typed.NewInput[Stick](older)
		typed.NewRequest[Fire, Score](older)
		typed.NewEvent[Score](older)
		typed.NewEvent[Rally](older)
	}
	{
		type Ship struct {
			Shield uint16
			Hull   newHull
			X      float64  `rally:"range=-5000:5000,step=0.5,lerp"`
			Guns   []uint16 `rally:"max=4"`
			Name   string   `rally:"len=16"`
		}
		type Stick struct{ Y, X int16 }
		typed.NewEntity[Rally](newer)
		typed.NewEntity[Ship](newer)
		typed.NewInput[Stick](newer)
	}
	games, check := []game.Definition{{Name: "old-ships", Schema: older}, {Name: "2_ships", Schema: newer}}, fmt.Sprint("--check=", !*update)
	expectGen(t, games, "status 0", "-o", cSharpTypes+"OldShips.g.cs", "--game=old-ships", "--lang=cs", check)
	expectGen(t, games, "status 0", "-o", cSharpTypes+"NewShips.g.cs", "--game=2_ships", "--lang=cs", check)
}

var update = flag.Bool("update", false, "write the generated types again")
