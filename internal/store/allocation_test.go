package store

import (
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

var allocationRecords = map[string]record{
	"creation": &storev1.Creation{Format: 1, Digest: []byte{1, 2}, MatchId: "m"},
	"terms":    &storev1.TokenTerms{Format: 1, ExpiresUnix: 1_800_000_000, Endpoints: []*storev1.TokenEndpoint{{Udp: "h:1", Ws: "ws://h:2"}}},
	"depths":   &storev1.QueueDepths{Format: 1, Queues: map[string]*storev1.QueueDepth{"duel": {Tickets: 3, OldestUnixMs: 4}}},
	"ticket": &storev1.Ticket{
		Format: 1, Id: "t", Digest: []byte{1}, Queue: "duel", Players: []*storev1.TicketPlayer{{PlayerId: "队", Skill: 1.5}},
		Regions: []string{"eu"}, State: storev1.TicketState_TICKET_STATE_MATCHED, CreatedUnixMs: 1, DeadlineUnixMs: 2, ClosedUnixMs: 3,
		Traceparent: "00", MatchId: "m", Seats: []*storev1.Seat{{Index: 1, Grant: 2, PlayerId: "队", Team: 3}},
	},
}

func TestAllocationRecordsOfFormat1StillRead(t *testing.T) {
	for name, want := range allocationRecords {
		stored, err := os.ReadFile(filepath.Join("testdata", name+"-v1.bin"))
		if err != nil {
			t.Fatal(err)
		}
		got := proto.CloneOf(want)
		if err := decode(stored, got); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

// A later release must find the match of a key that this one stored.
func TestAKeyHasAFixedStem(t *testing.T) {
	if got := Stem("lobby-42"); got != "q2yvfcmmnqw3nvef" {
		t.Errorf("got %q", got)
	}
}
