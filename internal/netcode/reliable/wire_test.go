package reliable

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

var addGolden = flag.Bool("add-golden", false, "add the samples that testdata/wire.golden lacks")

const goldenFile = "testdata/wire.golden"

func control(c *wirev1.Control) *wirev1.Envelope { return &wirev1.Envelope{Seq: 1, Control: c} }

func samples() map[string]proto.Message {
	features := []wirev1.Feature{wirev1.Feature_FEATURE_SLEEP, wirev1.Feature_FEATURE_DELTAS}
	route := &wirev1.Route{Node: "b", Udp: "192.0.2.1:7402", Ws: "wss://b.example"}
	round := &wirev1.Round{MatchId: "m", Round: 2, Tick: 300}
	welcome := &wirev1.Welcome{
		Session: 0x0102030405060708, Generation: 2, NextCommand: 11, NextMessage: 21, Resync: true,
		MatchId: "m", Game: "arena", GameVersion: 3, PlayerId: "ann", Seat: 4, Team: 5, Spectator: true,
		TickRate: 60, SnapshotRate: 30, Lockstep: true, SeatHoldMs: 30000, Node: "a", Epoch: 6, Tick: 700,
	}
	addresses := []*wirev1.Address{{Kind: wirev1.AddressKind_ADDRESS_KIND_WEBTRANSPORT, Address: "https://b:7404", Pinned: true}}
	return map[string]proto.Message{
		"heartbeat": &wirev1.Envelope{Seq: 1 << 32, Ack: 100, AckBits: 0b11011, AckDelayUs: 1500, Position: 7, Ping: true},
		"messages": &wirev1.Envelope{Seq: 2, Messages: []*wirev1.Message{
			{Number: 1, Payload: []byte("hi")},
			{Kind: wirev1.MessageKind_MESSAGE_KIND_FRAME, Payload: []byte("end"), Fragment: 1, Fragments: 2, Tick: 9},
		}},
		"inputs": &wirev1.Envelope{Seq: 3, SnapshotAck: 96, WantFullSnapshot: true, Inputs: &wirev1.Inputs{
			Tick: 102, Data: [][]byte{{1}, {2}}, Ages: []byte{0, 2}, ViewLags: []byte{6, 7}, Round: 1,
		}},
		"snapshot": &wirev1.Envelope{
			Seq:      4,
			Snapshot: &wirev1.Snapshot{Epoch: 1, Tick: 98, BaseTick: 96, Hash: 0xdeadbeef, Partial: true, Body: []byte{5, 2, 9}, Fragment: 1, Fragments: 2},
			Report:   &wirev1.InputReport{Tick: 98, NewestInput: 102, EarlyUs: -250, Packets: 40, Gaps: 2, MissedInputs: 1},
		},
		"hello": control(&wirev1.Control{Hello: &wirev1.Hello{Version: 1, Session: 9, Generation: 1}}),
		"resume": control(&wirev1.Control{Resume: &wirev1.Resume{
			Version: 1, Session: 9, Generation: 2, Position: 20, SnapshotEpoch: 1, SnapshotTick: 7, FirstPending: 11, PendingCount: 2,
		}}),
		"welcome":  control(&wirev1.Control{Welcome: welcome}),
		"resumed":  control(&wirev1.Control{Resumed: welcome}),
		"start":    control(&wirev1.Control{Start: round}),
		"reset":    control(&wirev1.Control{Reset_: round}),
		"status":   control(&wirev1.Control{Status: &wirev1.Status{Revision: 2, Level: wirev1.Level_LEVEL_POOR, Standby: route}}),
		"end":      control(&wirev1.Control{End: &wirev1.End{Reason: "finished", LastMessage: 30, Tick: 900, Result: []byte("{}")}}),
		"redirect": control(&wirev1.Control{Redirect: &wirev1.Redirect{To: route}}),
		"close":    control(&wirev1.Control{Close: &wirev1.Close{Reason: wirev1.CloseReason_CLOSE_REASON_REPLACED, Detail: "why"}}),
		"rejected": &wirev1.Rejected{Tick: 5, Commands: []uint64{3, 4}},
		"frame": &wirev1.Frame{
			Tick: 5, InputDelay: 3, WantHash: true, Round: 1,
			Changes:  []*wirev1.FrameChange{{Kind: 1, Seat: 2, PlayerId: "ann", Team: 1}},
			Commands: []*wirev1.FrameCommand{{Seat: 2, Payload: []byte("go")}},
			Answers:  []*wirev1.FrameAnswer{{Call: 1, Payload: []byte("ok"), Failure: "late"}},
		},
		"chunk": &wirev1.CheckpointChunk{Index: 1, Count: 2, Data: []byte("data")},
		"checkpoint": &wirev1.LockstepCheckpoint{
			Tick: 5, Round: 1, Save: []byte("save"), GameVersion: 2, Seed: 77, Params: []byte("{}"), MaxSeats: 4, LastCall: 3,
			Players: []*wirev1.LockstepPlayer{{Seat: 1, PlayerId: "ann", Team: 2, Connected: true}},
		},
		"hello-features":   control(&wirev1.Control{Hello: &wirev1.Hello{Features: features, SchemaHash: 7}}),
		"resume-features":  control(&wirev1.Control{Resume: &wirev1.Resume{Features: features, SchemaHash: 7}}),
		"welcome-features": control(&wirev1.Control{Welcome: &wirev1.Welcome{Features: features, SchemaHash: 7}}),
		"schema":           control(&wirev1.Control{Schema: &wirev1.SchemaPiece{Index: 1, Count: 2, Data: []byte("data")}}),
		"asleep":           control(&wirev1.Control{Status: &wirev1.Status{Revision: 3, Asleep: true}}),
		"same-inputs":      &wirev1.Envelope{Seq: 3, SnapshotAck: 96, SnapshotAckRevision: 2, Inputs: &wirev1.Inputs{Tick: 102, Data: [][]byte{{1}}, Same: 0b110}},
		"revision":         &wirev1.Envelope{Seq: 4, Snapshot: &wirev1.Snapshot{Epoch: 1, Tick: 98, Revision: 2}},
		"reply":            &wirev1.Reply{Command: 3, Payload: []byte("no"), Refused: true},
		"frame-life": &wirev1.Frame{
			OpenCalls: new(uint32(1)), OpenReports: 2, Rewound: true,
			Changes:  []*wirev1.FrameChange{{Data: "{}", Cause: 1}},
			Commands: []*wirev1.FrameCommand{{Id: 9}},
			Answers:  []*wirev1.FrameAnswer{{Service: "shop", Request: []byte("hat")}},
		},
		"checkpoint-life": &wirev1.LockstepCheckpoint{Labels: map[string]string{"mode": "duel"}, Players: []*wirev1.LockstepPlayer{{Data: "{}"}}},
		"directions": control(&wirev1.Control{Status: &wirev1.Status{
			Revision: 5, Standby: &wirev1.Route{Addresses: addresses}, Directions: &wirev1.Directions{Addresses: addresses, CertificateHashes: [][]byte{{1, 2}}},
		}}),
		"takeover": control(&wirev1.Control{Takeover: &wirev1.Takeover{Epoch: 2}}),
		"heir":     control(&wirev1.Control{Status: &wirev1.Status{Revision: 4, Standby: &wirev1.Route{Node: "b", StandbyId: 7, Heir: true}}}),
		"hash":     &wirev1.HashReport{Tick: 5, Hash: 0xfeedface},
	}
}

func readGolden(t testing.TB) map[string][]byte {
	text, err := os.ReadFile(goldenFile)
	if err != nil {
		t.Fatal(err)
	}
	golden := map[string][]byte{}
	for line := range strings.Lines(string(text)) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		if golden[name], err = hex.DecodeString(digits); err != nil {
			t.Fatal(err)
		}
	}
	return golden
}

func TestGoldenBytes(t *testing.T) {
	golden, all, text := readGolden(t), samples(), ""
	for _, name := range slices.Sorted(maps.Keys(all)) {
		sample := all[name]
		encoded, _ := sample.(interface{ MarshalVT() ([]byte, error) }).MarshalVT()
		if golden[name] == nil && *addGolden {
			golden[name] = encoded
		}
		text += fmt.Sprintf("%s %x\n", name, golden[name])
		decoded := sample.ProtoReflect().New().Interface()
		if err := proto.Unmarshal(golden[name], decoded); err != nil || !proto.Equal(decoded, sample) || !bytes.Equal(encoded, golden[name]) {
			t.Errorf("%s encodes as %x, and its golden bytes read as %v (%v)", name, encoded, decoded, err)
		}
		if _, ok := sample.(*wirev1.Envelope); ok && !proto.Equal(decode(t, golden[name]), sample) {
			t.Errorf("the Decoder reads %s as %v", name, decode(t, golden[name]))
		}
	}
	if *addGolden {
		if err := os.WriteFile(goldenFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestEveryFieldHasASample(t *testing.T) {
	set := map[protoreflect.FullName]bool{}
	var visit func(protoreflect.Message)
	visit = func(message protoreflect.Message) {
		message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
			set[field.FullName()] = true
			switch {
			case field.Message() == nil, field.IsMap():
			case field.IsList():
				for i := range value.List().Len() {
					visit(value.List().Get(i).Message())
				}
			default:
				visit(value.Message())
			}
			return true
		})
	}
	for _, sample := range samples() {
		visit(sample.ProtoReflect())
	}
	messages := wirev1.File_rally_wire_v1_wire_proto.Messages()
	for i := range messages.Len() {
		for j := range messages.Get(i).Fields().Len() {
			if name := messages.Get(i).Fields().Get(j).FullName(); !set[name] {
				t.Errorf("no sample sets %s", name)
			}
		}
	}
}

// A cut between two fields leaves valid protobuf, which the AEAD tag or the frame's length catches.
func TestTruncationAtEveryByte(t *testing.T) {
	var decoder Decoder
	for name, packet := range readGolden(t) {
		if _, ok := samples()[name].(*wirev1.Envelope); !ok {
			continue
		}
		for cut := range packet {
			var want wirev1.Envelope
			wantErr := proto.Unmarshal(packet[:cut], &want)
			got, err := decoder.Decode(packet[:cut:cut])
			if (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, &want) {
				t.Errorf("%s cut at %d: got %v (%v), want %v (%v)", name, cut, got, err, &want, wantErr)
			}
		}
	}
}

func TestDecodedControlOutlivesThePacket(t *testing.T) {
	packet := readGolden(t)["welcome"]
	welcome := decode(t, packet).Control.Welcome
	clear(packet)
	if welcome.Game != "arena" {
		t.Fatalf("the game became %q", welcome.Game)
	}
}

// FuzzReceive feeds a busy link two packets of any bytes.
func FuzzReceive(f *testing.F) {
	golden := readGolden(f)
	for _, packet := range golden {
		f.Add(packet, golden["messages"])
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		e := newEnd(t)
		for range 3 {
			e.push(make([]byte, 1500))
		}
		var decoder Decoder
		for i, packet := range [][]byte{first, second} {
			now := time.Duration(i) * time.Second
			e.flush(now)
			envelope, err := decoder.Decode(packet)
			if err == nil && e.Receive(envelope, now+ms) == nil && e.in.Accept(envelope.Messages) == nil {
				e.Keep(envelope.Seq, WantsAck(envelope), now+ms)
			}
		}
		e.flush(2 * time.Second)
		for i, number := range accept(&e.in) {
			if number != uint64(i+1) {
				t.Fatalf("message %d came out as number %d", number, i+1)
			}
		}
		if e.in.bytes > WindowBytes || e.out.Position() > 3 || e.RTT() < 0 {
			t.Fatalf("holds %d bytes, at position %d, with RTT %v", e.in.bytes, e.out.Position(), e.RTT())
		}
	})
}
