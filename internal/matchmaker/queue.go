package matchmaker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/matchmaker/matching"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// MaxSeats bounds a queue's matches. A match and all of its tickets change in one etcd
// transaction, which holds 128 operations.
const MaxSeats = 120

// Queue is one queue of the config file.
type Queue struct {
	Game     string `yaml:"game"`
	Teams    int    `yaml:"teams"`
	TeamSize int    `yaml:"teamSize"`
	// Params is the JSON object that each match is created with.
	Params Params `yaml:"params"`
	// Lifetime overrides the times in the game's definition.
	Lifetime cluster.Lifetime `yaml:"lifetime"`

	MinPlayers   int           `yaml:"minPlayers"`
	PartialAfter time.Duration `yaml:"partialAfter"`
	Backfill     bool          `yaml:"backfill"`
	Timeout      time.Duration `yaml:"timeout"`

	SkillWindow    float64       `yaml:"skillWindow"`
	WidenEvery     time.Duration `yaml:"widenEvery"`
	MaxSkillWindow float64       `yaml:"maxSkillWindow"`

	// MaxLatency holds for every region that RegionLatency leaves out. Zero means no limit.
	MaxLatency    time.Duration            `yaml:"maxLatency"`
	RegionLatency map[string]time.Duration `yaml:"regionLatency"`
}

// Params is a JSON object, or empty.
type Params string

// DefaultQueue is what a queue's own settings are laid over.
func DefaultQueue() Queue {
	return Queue{Teams: 2, TeamSize: 1, Timeout: 2 * time.Minute, WidenEvery: 5 * time.Second}
}

// Validate names the first setting that is out of range.
func (q Queue) Validate() error {
	switch seats := q.Teams * q.TeamSize; {
	case q.Game == "":
		return errors.New("game is required")
	case q.Teams < 1 || q.Teams > MaxSeats:
		return fmt.Errorf("teams must be from 1 to %d", MaxSeats)
	case q.TeamSize < 1 || q.TeamSize > MaxSeats/q.Teams:
		return fmt.Errorf("teamSize must be from 1 to %d, since a queue's matches have at most %d seats", MaxSeats/q.Teams, MaxSeats)
	case q.MinPlayers > seats:
		return fmt.Errorf("minPlayers is more than the %d seats of a match", seats)
	case q.Timeout <= 0 || q.Timeout > 24*time.Hour:
		return errors.New("timeout must be above 0 and at most 24h")
	case q.PartialAfter > 0 && q.MinPlayers == 0:
		return errors.New("partialAfter needs minPlayers")
	case q.PartialAfter >= q.Timeout:
		return fmt.Errorf("partialAfter must be less than the timeout of %s", q.Timeout)
	case q.MaxSkillWindow > 0 && (q.SkillWindow == 0 || q.MaxSkillWindow < q.SkillWindow):
		return errors.New("maxSkillWindow needs a skillWindow that is no wider")
	}
	return nil
}

func (q Queue) rules() matching.Rules {
	return matching.Rules{
		Teams: q.Teams, TeamSize: q.TeamSize, MinPlayers: q.MinPlayers, PartialAfter: q.PartialAfter,
		// With backfill an opponent can come later, and minPlayers: 1 asks for a match of one.
		NeedsOpponent: q.Teams > 1 && q.MinPlayers > 1 && !q.Backfill,
		SkillWindow:   q.SkillWindow, WidenEvery: q.WidenEvery, MaxSkillWindow: q.MaxSkillWindow,
	}
}

// MatchRequest asks for an empty match with the queue's settings.
func (q Queue) MatchRequest() *cluster.MatchRequest {
	return &cluster.MatchRequest{Game: q.Game, MaxSeats: uint32(q.rules().Seats()), Params: []byte(q.Params), Lifetime: q.Lifetime.Message()}
}

// Refusal says why a ticket could never be matched.
type Refusal struct{ Field, Reason string }

func (r *Refusal) Error() string { return r.Field + ": " + r.Reason }

// admit returns the regions in which a party may play, nearest first, or why it never could.
func (q Queue) admit(players int, latencies map[string]float64, members []*storev1.Member) ([]string, error) {
	if players > q.TeamSize {
		return nil, &Refusal{"players", fmt.Sprintf("a party of %d does not fit this queue's teams of %d", players, q.TeamSize)}
	}
	hosted := q.regions(members)
	if len(hosted) == 0 {
		return nil, &Refusal{"queue", fmt.Sprintf("no node hosts its game %q with %d seats", q.Game, q.rules().Seats())}
	}
	var near []string
	for _, region := range slices.Sorted(maps.Keys(latencies)) {
		limit := cmp.Or(q.RegionLatency[region], q.MaxLatency)
		if limit == 0 || latencies[region] <= float64(limit)/float64(time.Millisecond) {
			near = append(near, region)
		}
	}
	slices.SortStableFunc(near, func(a, b string) int { return cmp.Compare(latencies[a], latencies[b]) })
	switch {
	case len(latencies) == 0:
		return nil, nil
	case len(near) == 0:
		return nil, &Refusal{"latencies", "every region is over this queue's latency limit"}
	case hosted[0] != "" && !slices.ContainsFunc(near, func(region string) bool { return slices.Contains(hosted, region) }):
		return nil, &Refusal{"latencies", fmt.Sprintf("no region within the latency limit hosts the game; it is hosted in %q", hosted)}
	}
	return near, nil
}

// regions lists where the queue's matches can run. It is [""] if none of those nodes names a region.
func (q Queue) regions(members []*storev1.Member) []string {
	seats := uint32(q.rules().Seats())
	var regions []string
	for _, member := range members {
		if slices.ContainsFunc(member.GetGames(), func(hosted *storev1.HostedGame) bool {
			return hosted.GetName() == q.Game && hosted.GetMinSeats() <= seats && seats <= hosted.GetMaxSeats()
		}) {
			regions = append(regions, member.GetRegion())
		}
	}
	slices.Sort(regions)
	regions = slices.Compact(regions)
	if len(regions) > 1 && regions[0] == "" {
		return regions[1:]
	}
	return regions
}
