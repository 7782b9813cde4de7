package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime/pprof"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/base/crash"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Every goroutine that runs a game's code carries these pprof labels, and hands them down to those
// that it starts. They show in profiles, and in the trace of a fatal error.
const (
	labelMatch = "rally.match"
	labelGame  = "rally.game"
	labelNode  = "rally.node"
	// labelSetup is there only on the node that created the match.
	labelSetup = "rally.setup"
)

func labelled(ctx context.Context, match *storev1.Match, node string) context.Context {
	return pprof.WithLabels(ctx, pprof.Labels(labelMatch, match.GetId(), labelGame, match.GetGame(), labelNode, node))
}

// setupOf stands for all that a game's New is given, but for the match's id and seed.
func setupOf(game string, version, maxSeats uint32, params []byte) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %d %s", game, version, maxSeats, params))
	return fmt.Sprintf("%x", sum[:12])
}

func setupOfMatch(match *storev1.Match) string {
	return setupOf(match.GetGame(), match.GetGameVersion(), match.GetMaxSeats(), match.GetParams())
}

// FaultOf returns nil unless a match's game is to blame for a crash.
func FaultOf(report crash.Report) *storev1.Fault {
	if !report.Culpable || report.Labels[labelMatch] == "" {
		return nil
	}
	return &storev1.Fault{
		Format: store.Format, MatchId: report.Labels[labelMatch], Game: report.Labels[labelGame], NodeName: report.Labels[labelNode],
		Setup: report.Labels[labelSetup], Cause: report.Cause, Stack: report.Stack,
	}
}

// Convict ends the match that killed a node, whoever owns it by now, and stores the report for the
// other nodes. A match that was waking stays parked, for another version of its game. It runs none of the game's code. After an error it may be called again.
func Convict(ctx context.Context, records *store.Store, fault *storev1.Fault) error {
	for {
		found, err := records.Find(ctx, fault.GetMatchId())
		if err != nil {
			return err
		}
		if found.Record() != nil {
			fault.Setup = ""
		}
		if parking := found.Parked.GetParking(); parking.GetWaker() != 0 {
			next := proto.CloneOf(found.Parked.Match)
			next.Parking.Waker, next.Parking.FatalVersion = 0, parking.GetWakerVersion()
			if _, err := records.AmendParked(ctx, found.Parked, next); err != nil {
				return err
			}
			continue
		}
		record := found.Live
		if record.Match == nil {
			return records.PutFault(ctx, fault)
		}
		result := newResult(storev1.EndReason_END_REASON_GAME_ERROR, fmt.Sprintf("the game killed node %s: %s", fault.GetNodeName(), fault.GetCause()))
		result.Format, result.Match = store.Format, record.Match
		if _, err := records.EndMatch(ctx, record.Revision, result); err != nil {
			return err
		}
	}
}
