package machine_test

import (
	"testing"
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/client/internal/machine"
	"github.com/rally/rally/internal/auth/token"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// recorder is a network that keeps the last envelope sent.
type recorder struct{ last wirev1.Envelope }

func (*recorder) Dial(link.ID, link.Target)                {}
func (*recorder) Trust([][]byte)                           {}
func (*recorder) DialStandby(link.ID, link.Target, uint64) {}
func (*recorder) Close(link.ID)                            {}
func (r *recorder) Send(_ link.ID, envelope []byte) {
	r.last.Reset()
	_ = r.last.UnmarshalVT(envelope)
}

func marshal(envelope *wirev1.Envelope) []byte {
	data, _ := envelope.MarshalVT()
	return data
}

// FuzzReceive checks that no envelope makes a seated client panic, spin or hang.
func FuzzReceive(f *testing.F) {
	report := marshal(&wirev1.Envelope{Seq: 2, Ack: 1, Report: &wirev1.InputReport{Tick: 9}})
	for _, envelope := range []*wirev1.Envelope{
		{Report: &wirev1.InputReport{Tick: 1 << 63, NewestInput: 12, EarlyUs: -1 << 31}},
		{Report: &wirev1.InputReport{Tick: 1 << 39}},
		{Snapshot: &wirev1.Snapshot{Epoch: 1, Tick: 1<<64 - 1, Partial: true, Body: []byte{1, 2, 3}}},
		{Snapshot: &wirev1.Snapshot{Epoch: 1, Tick: 4, Fragment: 1, Fragments: 2}},
		{Messages: []*wirev1.Message{{Number: 1, Kind: 4, Payload: []byte{16, 1}}, {Kind: 3}, {Kind: 2, Payload: []byte{8}}, {Kind: 1}, {Kind: 99}}},
		{Control: &wirev1.Control{Status: &wirev1.Status{Revision: 1, Level: -7}, Redirect: &wirev1.Redirect{}}},
		{Control: &wirev1.Control{End: &wirev1.End{}, Close: &wirev1.Close{Reason: 5}}},
		{Control: &wirev1.Control{End: &wirev1.End{LastMessage: 5}}},
	} {
		envelope.Seq = 3
		f.Add(report, marshal(envelope))
		f.Add(marshal(envelope), report)
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var network recorder
		m := machine.New(link.DefaultSettings(), []token.Endpoint{{UDP: "a"}}, &network, &listener{w: &world{}}, 1)
		m.Start(0)
		m.Opened(1, 0)
		m.Receive(1, marshal(&wirev1.Envelope{Seq: 1, Control: &wirev1.Control{Welcome: &wirev1.Welcome{
			Session: network.last.Control.Hello.Session, Generation: 1, TickRate: 60, NextCommand: 1, NextMessage: 1, Epoch: 1,
		}}}), 0)
		_ = m.SetInput([]byte{1}, 1)
		for i, packet := range [][]byte{first, second} {
			now := time.Duration(i+1) * 100 * ms
			m.Receive(1, packet, now)
			m.ViewTick(now)
			m.InputsAfter(1)
		}
		for now, wakes := 200*ms, 0; m.Status().State < link.Failed; wakes++ {
			now = max(now, m.Deadline())
			if now > time.Minute || wakes > 5000 {
				t.Fatalf("still %+v at %v, after %d wake-ups", m.Status(), now, wakes)
			}
			m.Advance(now)
		}
	})
}
