//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rally/rally/conformance/internal/games"
	"github.com/rally/rally/conformance/internal/scenarios"
	"github.com/rally/rally/conformance/internal/stage"
	"github.com/rally/rally/internal/testcluster"
)

// fault makes a faulty client of the Go one, by changing the lines to or from its driver.
type fault struct {
	scenario, client string
	edit             edit
	// cause is a pattern for the failure that the scenario must end in.
	cause string
}

// edit replaces a pattern in lines, either way. No verb is used in both directions.
type edit struct {
	pattern, with string
	// only, unless it is 0, is the one match to change, counting from 1.
	only int
}

func change(pattern, with string) edit { return edit{pattern, with, 0} }
func drop(verb string, only int) edit  { return edit{`^\w+ ` + verb + `\b.*\n`, "", only} }
func double(verb string, only int) edit {
	return edit{`^\w+ ` + verb + `\b.*\n`, "$0$0", only}
}

func misnames(scenario, name, as string) fault {
	return fault{scenario, "calls " + name + " " + as, change("failed "+name, "failed "+as), "should have failed as " + name}
}

var faults = []fault{
	{"join/seats", "has no teams", change(`(joined \S+ \S+ \d+) \d+`, "$1 0"), "joined as .*Team:0"},
	{"join/input", "cuts inputs short", change(`(input \w\w)\w+`, "$1"), "to see its input"},
	{"join/spectator", "seats a spectator", change(`(joined \S+ \S+) -1`, "$1 0"), "is a spectator, and joined in seat 0"},
	{"join/leave", "keeps its seat", change(` leave\n`, " close\n"), "waiting for p2 to say: event"},
	{"join/end", "loses a long result", change(`(ended finished) \w{100,}`, "$1 -"), `said "ended finished -"`},
	{"join/udp-blocked", "gives up before it tries a WebSocket", change(`join echo \d+`, "join echo 500"), "should have joined"},
	{"join/redirect", "takes a redirect for a refusal", change(`joined .*`, "failed matchOver -"), "should have joined"},
	misnames("refusal/bad-token", "badToken", "unreachable"),
	misnames("refusal/expired", "expired", "badToken"),
	misnames("refusal/seat-gone", "seatGone", "replaced"),
	misnames("refusal/replaced", "replaced", "seatGone"),
	{"refusal/match-over", "gives another reason", change("ended_by_api", "finished"), "the client says finished"},
	misnames("refusal/wrong-version", "wrongVersion", "badToken"),
	misnames("refusal/full", "full", "seatGone"),
	misnames("refusal/cannot-wake", "cannotWake", "matchOver"),
	misnames("refusal/unreachable", "unreachable", "matchOver"),
	{"resume/outage", "does not notice silence", drop("reconnecting", 0), "p1 to say: reconnecting"},
	{"resume/new-link", "sends a command twice", double("send", 26), `had the event "command \d+ of player \d", and the next`},
	misnames("resume/give-up", "unreachable", "seatGone"),
	{"resync/restart", "hides a gap", drop("resync", 0), `should have said "resync"`},
	{"resync/overflow", "waits on for a lost reply", drop("reply 1 lost", 0), "to say: reply 1"},
	{"loss", "drops an event", drop("event", 100), "and the next should be"},
	{"loss", "repeats an event", double("event", 100), "and the next should be"},
	{"fragments/messages", "keeps only a first fragment", change(`(event \w{1000}\w{1000})\w+`, "$1"), `should have said "event .*131078 characters.*after 2006 characters it has ""`},
	{"fragments/snapshots", "damages a large entity", change(`( 7:\w{900})(\w\w)(\w\w)`, "$1$3$2"), "has entity 7 as"},
	{"typed/deltas", "corrupts an enum", change(":gear:", ":bolt:"), `has part \d+ as .*bolt.*in place of .*gear`},
	{"typed/deltas", "leans on full snapshots", change(`(stats \d+ \d+) 0`, "$1 2"), "2 hash mismatches"},
	{"typed/messages", "does not clamp an input", change("steer 300 -300", "steer 44 -44"), "has entity 0 as 0:176:-44"},
	{"requests", "takes a refusal for an answer", change(" refused ", " ok "), `should have said "reply 4 refused`},
	{"sleep", "sends inputs all night", drop("send "+stage.Hex(games.Sleep), 0), "neither sends an input"},
	{"lockstep/follow", "skips a frame", drop("frame", 3), `stepped tick \d+ after tick`},
	{"lockstep/follow", "steps wrongly", change(`(frame \d+) \d+`, "$1 7"), "the server's sum is"},
	{"lockstep/repair", "hides a hash mismatch", drop("checkpoint", 2), "never repaired"},
	{"drain", "resyncs on a move", edit{`(\w+) event .*`, "$1 resync", 120}, `said "resync"`},
	{"kill", "keeps the old epoch", change(`stats \d+`, "stats 1"), "gives epoch 1"},
	{"lobby/queue", "joins some other match", edit{`joined \S+`, "joined other", 1}, "not two players of one match"},
	{"lobby/cancel", "searches on", drop("cancel", 0), "waiting for p1 to say: failed aborted"},
	misnames("lobby/room", "full", "notFound"),
	{"lobby/rejoin", "comes back as another guest", edit{`(joined \S+) \S+`, "$1 626f", 2}, "came back as"},
	{"refusal/replaced", "ends twice", double("failed", 1), "ended twice"},
}

// plantVerb makes the test binary a driver that has one of the faults.
const plantVerb = "plant"

func plant(index, driver string) {
	i, _ := strconv.Atoi(index)
	command := exec.Command(driver)
	input, _ := command.StdinPipe()
	output, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		log.Fatal(err)
	}
	go func() {
		faults[i].edit.copy(input, os.Stdin)
		_ = input.Close()
	}()
	faults[i].edit.copy(os.Stdout, output)
	os.Exit(0)
}

func (e edit) copy(to io.Writer, from io.Reader) {
	pattern, lines, matches := regexp.MustCompile(e.pattern), bufio.NewReader(from), 0
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		if pattern.MatchString(line) {
			if matches++; e.only == 0 || e.only == matches {
				line = pattern.ReplaceAllString(line, e.with)
			}
		}
		_, _ = io.WriteString(to, line)
	}
}

func goDriver(t *testing.T) string {
	path, err := filepath.Abs("../bin/conformance/go-driver")
	if err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("go", "build", "-o", path, "./drivers/go").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return "'" + path + "'"
}

func TestEachScenarioCatchesAPlantedFault(t *testing.T) {
	var clients []stage.Client
	driver := goDriver(t)
	for _, scenario := range scenarios.All {
		before := len(clients)
		for i, fault := range faults {
			if fault.scenario == scenario.Name {
				command := fmt.Sprintf("exec '%s' %s %d %s", testcluster.Binary(t), plantVerb, i, driver)
				clients = append(clients, stage.Client{Name: strconv.Itoa(i), Command: command, Scenarios: []stage.Scenario{scenario}})
			}
		}
		if len(clients) == before {
			t.Errorf("no fault is planted for %s", scenario.Name)
		}
	}
	if len(clients) != len(faults) {
		t.Errorf("%d faults name no scenario", len(faults)-len(clients))
	}

	// Some faults show only when patience runs out. On a slow machine that may happen at an earlier step, so those get more.
	for _, patience := range []time.Duration{4 * time.Second, 15 * time.Second, time.Minute} {
		suite := stage.Suite{Clients: slices.Clone(clients), Patience: patience, Log: io.Discard, Report: func(result stage.Result) {
			i, _ := strconv.Atoi(result.Client)
			fault := faults[i]
			t.Logf("%s, with a client that %s: %v", fault.scenario, fault.client, result.Err)
			switch {
			case result.Err == nil:
				t.Errorf("%s passed a client that %s", fault.scenario, fault.client)
			case regexp.MustCompile(fault.cause).MatchString(result.Err.Error()):
			case patience < time.Minute:
				return
			default:
				t.Errorf("%s should have failed with %q", fault.scenario, fault.cause)
			}
			clients = slices.DeleteFunc(clients, func(c stage.Client) bool { return c.Name == result.Client })
		}}
		if err := suite.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		if len(clients) == 0 {
			return
		}
	}
}
