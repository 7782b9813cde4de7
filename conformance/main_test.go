//go:build unix

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rally/rally/conformance/internal/games"
	"github.com/rally/rally/conformance/internal/scenarios"
	"github.com/rally/rally/internal/testcluster"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == plantVerb {
		plant(os.Args[2], os.Args[3])
	}
	testcluster.Main(games.All...)
	os.Exit(m.Run())
}

func TestTheDriversTypesAreCurrent(t *testing.T) {
	for language, file := range map[string]string{"ts": "drivers/ts/gen/parts.ts", "cs": "drivers/csharp/Parts.g.cs"} {
		if output, err := testcluster.Command(t, "gen", "--game=parts", "--lang", language, "--out", file, "--check").CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		}
	}
}

func TestTheDocsListEachScenario(t *testing.T) {
	page, err := os.ReadFile("../docs/conformance.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "## The scenarios")
	var listed, run []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(.+?)` \\|").FindAllStringSubmatch(table, -1) {
		listed = append(listed, row[1])
	}
	for _, scenario := range scenarios.All {
		run = append(run, scenario.Name)
	}
	if strings.Join(listed, " ") != strings.Join(run, " ") {
		t.Errorf("the docs list %v, and the suite runs %v", listed, run)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"":                          "give a driver",
		"-client mine":              "write NAME=COMMAND",
		"-client a=x -client a=y":   "another client has that name",
		"-client a=node driver.mjs": "quote a command",
		"-client a=x -run (":        "missing closing )",
		"-client a=x -skip .":       "leave no scenario",
		"-client a=x -patience 0s":  "at least 1s",
	} {
		var output strings.Builder
		if status := run(t.Context(), strings.Fields(args), &output, &output); status != exitUsage || !strings.Contains(output.String(), want) {
			t.Errorf("%q gave status %d, and: %s", args, status, &output)
		}
	}
}

func TestTheExitStatusAndTheReport(t *testing.T) {
	good := []string{"-run", "^refusal/(bad-token|expired)$", "-skip", "expired", "-client", "good=" + goDriver(t)}
	var output strings.Builder
	if status := run(t.Context(), good, &output, t.Output()); status != 0 || !strings.HasPrefix(output.String(), "good passed 1 of 1 scenarios\n") {
		t.Errorf("status %d, and: %s", status, &output)
	}

	output.Reset()
	broken := map[string]string{
		"exit 3":                           "the driver has exited: exit status 3",
		"echo hello there; cat >/dev/null": "names no player",
		"head -c 2000000 /dev/zero":        "a line of over 1048576 bytes",
		"read a; yes p1 round 1 | head -20001; cat >/dev/null": "over 20000 lines",
		"read a; echo p1 joined; cat >/dev/null":               "its form is .joined MATCH TEXT SEAT TEAM CODE.*\n.*> p1 join echo 120000 nonsense\n.*< p1 joined",
		"read a; echo p1 joined m ann 0 0 -; cat >/dev/null":   "its TEXT is not lower-case hex",
	}
	args, nameOf := good, strings.NewReplacer(" ", "_").Replace
	for command := range broken {
		args = append(args, "-client", nameOf(command)+"="+command)
	}
	if status := run(t.Context(), args, &output, t.Output()); status != exitFailed || !strings.Contains(output.String(), "good passed 1 of 1") {
		t.Errorf("status %d, and: %s", status, &output)
	}
	for command, cause := range broken {
		if !regexp.MustCompile("FAILED " + regexp.QuoteMeta(nameOf(command)) + " refusal/bad-token: .*" + cause).MatchString(output.String()) {
			t.Errorf("%q should fail with %q, in: %s", command, cause, &output)
		}
	}
}
