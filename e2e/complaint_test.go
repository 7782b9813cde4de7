//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rally/rally/client"
	"github.com/rally/rally/e2e/mine"
	"github.com/rally/rally/game/gametest"
	"github.com/rally/rally/game/typed"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

var mineGames = testcluster.Games("mine", mine.Game)

const complaintReadKey = "a-key-that-may-only-read-0123456789"

// complaint is a match in which ann dug, quit, and lost her gold.
type complaint struct {
	apiRig
	id, file string
	spans    *collector
	// dug is the tick of her gold.
	dug uint64
}

func TestAComplaintLeadsToItsCause(t *testing.T) {
	c := complaint{spans: startCollector(t), file: filepath.Join(t.TempDir(), "mine.replay")}
	c.apiRig = startAPIRig(t, testcluster.Options{
		Nodes: 2, Games: mineGames, Args: []string{"--storage", t.TempDir(), "--read-key", complaintReadKey, "--log-level=debug"},
		Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.spans.httpURL, "OTEL_BSP_SCHEDULE_DELAY=50"},
	})
	c.play()
	c.checkSearch()
	c.checkTimeline()
	c.checkState()
	c.checkTelemetry()
	c.checkCommands()
}

func (c *complaint) play() {
	created := c.create(`{"game":"mine","seats":[{"playerId":"ann","data":{"rank":3}},{"playerId":"anna"}]}`)
	c.id = created.Match.Id
	c.create(`{"game":"mine","seats":[{"playerId":"bob"}]}`)
	ann, other := c.join(created.Seats[0].Token), c.join(created.Seats[1].Token)
	if _, err := client.Ask(c.patiently(), ann, mine.Digs, mine.Dig{Where: "\x1b[2Jthe river\nlevel=ERROR"}); err != nil {
		c.Fatal(err)
	}
	if _, err := client.Ask(c.patiently(), other, mine.Digs, mine.Dig{Where: "gas"}); !errors.Is(err, client.ErrRejected) {
		c.Fatal(err)
	}
	if live := c.post("MatchService/GetMatchState", fmt.Sprintf(`{"matchId":%q}`, c.id)).Body; !strings.Contains(live, `{"id":0,"type":"Purse","value":{"gold":40},"hidden":true}`) {
		c.Errorf("the live state is %s", live)
	}
	if err := ann.Leave(c.patiently()); err != nil {
		c.Fatal(err)
	}
	other.Close()
	testcluster.Eventually(c, "the bank's answer, and the drop", func() bool {
		story := c.post("MatchService/GetMatchTimeline", fmt.Sprintf(`{"matchId":%q}`, c.id)).Body
		return strings.Contains(story, "the vault is shut") && strings.Contains(story, "KIND_DROP")
	})
	c.end(c.id)
}

func (c *complaint) checkSearch() {
	for player, want := range map[string]int{"ann": 1, "anna": 1, "an": 0} {
		found := c.postAs("Bearer "+complaintReadKey, "MatchService/ListMatches", fmt.Sprintf(`{"playerId":%q,"includeEnded":true}`, player)).Body
		if strings.Count(found, `"maxSeats"`) != want || want == 1 && !strings.Contains(found, c.id) || strings.Contains(found, "rally1.") {
			c.Errorf("a search for %s found %s", player, found)
		}
	}
}

func (c *complaint) checkTimeline() {
	var kinds []string
	testcluster.Eventually(c, "the whole story", func() bool {
		kinds = nil
		for token := "0"; token != ""; {
			page := apiCall[rallyv1.GetMatchTimelineResponse](c.apiRig, "MatchService/GetMatchTimeline", fmt.Sprintf(`{"matchId":%q,"playerId":"ann","pageSize":4,"pageToken":%q}`, c.id, token))
			for _, happening := range page.Happenings {
				kinds = append(kinds, strings.TrimPrefix(happening.Kind.String(), "HAPPENING_KIND_"))
				if happening.Kind == rallyv1.HappeningKind_HAPPENING_KIND_REPLY {
					c.dug = happening.Tick
				}
			}
			token = page.NextPageToken
		}
		return slices.Contains(kinds, "END")
	})
	if got := strings.Join(kinds, " "); got != "MOVE SEAT JOIN COMMAND LOG REPLY PANIC LEAVE CALL ANSWER END" {
		c.Errorf("her story is %s", got)
	}
	if read := c.postAs("Bearer "+complaintReadKey, "MatchService/GetMatchTimeline", fmt.Sprintf(`{"matchId":%q}`, c.id)).Body; strings.Contains(read, `"gold"`) || strings.Contains(read, "rank") || !strings.Contains(read, "the vault is shut") {
		c.Errorf("a read key is told %s", read)
	}
}

func (c *complaint) checkState() {
	for _, test := range []struct {
		key, tick, want string
	}{
		{testcluster.APIKey, fmt.Sprint(c.dug), `"state":{"Purses":[{"Gold":40},{"Gold":0}]}`},
		{testcluster.APIKey, fmt.Sprint(c.dug - 1), `"state":{"Purses":[{"Gold":0},{"Gold":0}]}`},
		{testcluster.APIKey, "null", `"state":{"Purses":[{"Gold":0},{"Gold":0}]}`},
		{complaintReadKey, fmt.Sprint(c.dug), `"entities":[{"id":1,"type":"Purse","value":{"gold":0},"hidden":false}],"entitiesLeftOut":0,"redacted":true`},
	} {
		if got := c.postAs("Bearer "+test.key, "MatchService/GetMatchState", fmt.Sprintf(`{"matchId":%q,"tick":%s}`, c.id, test.tick)).Body; !strings.Contains(strings.ToLower(got), strings.ToLower(test.want)) {
			c.Errorf("at tick %s the state is %s", test.tick, got)
		}
	}
	c.fails("MatchService/GetMatchState", `{"matchId":"none"}`, "not_found", "matchId")
}

func (c *complaint) checkTelemetry() {
	var log string
	counts := map[string]float64{}
	for _, node := range c.Nodes {
		log += node.Log()
		counts["dug"] += node.Metric("rally_game_counts_total", `game="mine"`, `name="gold.dug"`)
		counts["failed"] += node.Metric("rally_game_calls_failed_total", `game="mine"`, `service="bank"`)
		counts["quit"] += node.Metric("rally_leaves_total", `game="mine"`, `cause="quit"`)
	}
	if got := fmt.Sprint(counts); got != "map[dug:40 failed:1 quit:1]" || strings.Count(log, "struck gold") != 1 {
		c.Errorf("the counts are %s, and the log is:\n%s", got, log)
	}
	traceID := regexp.MustCompile(`a call to the outside world failed.* in trace (\w+)`).FindStringSubmatch(log)[1]
	for line := range strings.Lines(log) {
		if strings.Contains(line, "match="+c.id) != strings.Contains(line, "trace_id="+traceID) || strings.Contains(line, " match=forged") || strings.Contains(line, "\x1b") {
			c.Errorf("a line is %q", line)
		}
	}
	testcluster.Eventually(c, "the spans", func() bool {
		var seen []string
		for _, span := range c.spans.received() {
			if fmt.Sprintf("%x", span.TraceId) == traceID {
				seen = append(seen, span.Name+" "+otlpAttribute(span.Attributes, "rally.cause").GetStringValue()+span.Status.GetMessage())
			}
		}
		return slices.Contains(seen, "player.leave quit") && slices.Contains(seen, "player.drop ") && slices.Contains(seen, "game.call the vault is shut, in trace "+traceID)
	})
}

func (c *complaint) checkCommands() {
	rally := func(wantFailure bool, args ...string) string {
		command := c.Command(args...)
		output, err := command.CombinedOutput()
		if (err != nil) != wantFailure || strings.Contains(string(output), "\x1b") {
			c.Errorf("%v: %v\n%q", args, err, output)
		}
		return string(output)
	}
	says := func(output string, wanted ...string) {
		c.Helper()
		for _, want := range wanted {
			if !strings.Contains(output, want) {
				c.Errorf("%s lacks %s", output, want)
			}
		}
	}
	rally(false, "match", "replay", c.id, "--output", c.file)
	rally(false, "replay", "verify", "--strict", c.file)
	says(rally(false, "replay", "dump", c.file, "--player", "ann"),
		`command  ann  Dig  {"where":"\u001b[2Jthe river\nlevel=ERROR"}`, `reply    ann  Dig  {"gold":40}`, `leave    ann  quit`, `call     bank  {"gold":40,"player":"ann"}`, "! answer   ann  bank  the vault")
	says(rally(false, "replay", "dump", c.file, "--kind", "move"), "epoch 1 on node-")
	says(rally(true, "replay", "dump", c.file, "--player", "an"), `"an" has no seat`)
	says(rally(true, "replay", "dump", os.DevNull), "truncated after byte 0")
	says(rally(false, "replay", "state", c.file, "--tick", fmt.Sprint(c.dug)), `0  Purse {"gold":40}  (hidden from some)`)
	says(rally(true, "replay", "state", c.file, "--tick", "99999"), "the match ended at tick")

	var blast uint64
	_, _ = fmt.Sscanf(rally(false, "replay", "dump", c.file, "--kind", "panic", "--json"), `{"tick":"%d"`, &blast)
	says(rally(true, "replay", "state", c.file, "--tick", fmt.Sprint(blast), "--retry"), "an explosion", "mine.go")
	failing := &failureNoter{TB: c.T}
	before := gametest.OpenReplay(failing, mine.Game, c.file, blast)
	before.Step()
	says(fmt.Sprint(typed.Of[mine.Mine](before.State()).Purses, failing.failure), "[{40} {0}]", "an explosion")

	whole, _ := os.ReadFile(c.file)
	whole[len(whole)-400] ^= 1
	_ = os.WriteFile(c.file, whole, 0o600)
	says(rally(true, "replay", "dump", c.file), "join     ann", "! gap      the replay is corrupt")
}

type failureNoter struct {
	testing.TB
	failure string
}

func (f *failureNoter) Fatalf(format string, args ...any) { f.failure = fmt.Sprintf(format, args...) }
