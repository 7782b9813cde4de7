package api

import (
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// recordOf returns the record of a live match, or the last one of an ended match.
func recordOf(status cluster.Status) *storev1.Match {
	if status.Result != nil {
		return status.Result.GetMatch()
	}
	return status.Match
}

func openSeats(match *storev1.Match) int32 {
	if match.GetSummary().GetLocked() {
		return 0
	}
	return max(int32(match.GetMaxSeats())-int32(len(match.GetSummary().GetSeats())), 0)
}

func describe(status cluster.Status) *rallyv1.Match {
	record := recordOf(status)
	match := &rallyv1.Match{
		Id: record.GetId(), Game: record.GetGame(), GameVersion: int32(record.GetGameVersion()),
		State: rallyv1.MatchState_MATCH_STATE_WAITING, Node: record.GetOwnerName(), Standby: record.GetStandbyName(),
		Epoch: narrow(record.GetEpoch()), Tick: narrow(record.GetSummary().GetTick()), FullTick: record.GetSummary().GetTick(),
		Labels: record.GetSummary().GetLabels(), Locked: record.GetSummary().GetLocked(), Attributes: record.GetAttributes(),
		MaxSeats: int32(record.GetMaxSeats()), OpenSeats: openSeats(record),
		Region: record.GetRegion(), Queue: record.GetQueue(), RoomCode: record.GetRoom().GetCode(), CreateTime: timestamp(record.GetCreatedUnixMs()),
	}
	if record.GetSummary().GetRunning() {
		match.State = rallyv1.MatchState_MATCH_STATE_RUNNING
	}
	if status.Unreachable {
		match.State = rallyv1.MatchState_MATCH_STATE_UNREACHABLE
	}
	parking := record.GetParking()
	match.Rewinds = narrow(parking.GetRewinds())
	if status.Result == nil {
		match.ParkingError = parking.GetProblem()
	}
	if status.Result == nil && parking.GetParkedUnixMs() != 0 {
		match.State = rallyv1.MatchState_MATCH_STATE_PARKED
		match.ParkTime, match.WakeTime = timestamp(parking.GetParkedUnixMs()), timestamp(parking.GetWakeUnixMs())
	}
	if status.Result != nil {
		match.State, match.Result = rallyv1.MatchState_MATCH_STATE_ENDED, describeResult(status.Result)
		match.Standby, match.OpenSeats = "", 0
	}
	for _, held := range record.GetSummary().GetSeats() {
		seat := &rallyv1.Seat{
			PlayerId: held.GetPlayerId(), Team: held.GetTeam(), Index: int32(held.GetIndex()),
			Connected: held.GetConnected() && status.Result == nil,
		}
		if link, ok := status.Links[held.GetIndex()]; ok {
			seat.Link = describeLink(link)
		}
		match.Seats = append(match.Seats, seat)
	}
	return match
}

func describeLink(link cluster.Link) *rallyv1.Link {
	return &rallyv1.Link{
		Transport: link.Transport, RttMs: rounded(link.RTTMs), JitterMs: rounded(link.JitterMs),
		Loss: rounded(link.Loss), Level: rallyv1.LinkLevel_LINK_LEVEL_GOOD + rallyv1.LinkLevel(link.Level),
	}
}

func describeResult(stored *storev1.Result) *rallyv1.Result {
	match := stored.GetMatch()
	tick := match.GetSummary().GetTick()
	return &rallyv1.Result{
		Id: "r" + match.GetId(), MatchId: match.GetId(), Game: match.GetGame(), Tick: narrow(tick), FullTick: tick,
		Reason: rallyv1.EndReason(stored.GetReason()), Detail: stored.GetDetail(), EndTime: timestamp(stored.GetEndedUnixMs()),
		Data: describeData(stored.GetData()),
	}
}

func describeReport(stored store.ResultOrReport) *rallyv1.Result {
	report, made := stored.Report, stored.Report.GetMade()
	return &rallyv1.Result{
		Id: "r" + stored.ID().String(), MatchId: report.GetMatchId(), Game: report.GetGame(), Tick: narrow(made.GetTick()), FullTick: made.GetTick(),
		Report: narrow(made.GetNumber()), Round: made.GetRound(), EndTime: timestamp(report.GetMadeUnixMs()), Data: describeData(made.GetData()),
	}
}

func describeData(data []byte) *structpb.Struct {
	object := new(structpb.Struct)
	// Some JSON, such as a repeated name or 1e999, has no Struct. It must not be lost, nor block the results behind it.
	if len(data) > 0 && protojson.Unmarshal(data, object) != nil {
		return &structpb.Struct{Fields: map[string]*structpb.Value{
			"unparsed": structpb.NewStringValue(strings.ToValidUTF8(string(data), "\ufffd")),
		}}
	}
	return object
}

// narrow fits a counter in 32 bits, which JSON gives as a number. At 60 Hz that is two years of ticks.
func narrow(counter uint64) uint32 { return uint32(min(counter, math.MaxUint32)) }

func rounded(figure float32) float64 { return math.Round(float64(figure)*1e4) / 1e4 }

func timestamp(unixMs int64) *timestamppb.Timestamp { return timestamppb.New(time.UnixMilli(unixMs)) }
