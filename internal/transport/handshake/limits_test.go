package handshake

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport/datagram"
)

var epoch = time.Unix(1_800_000_000, 0)

func TestGateAsksForACookieUnderFlood(t *testing.T) {
	gate, client, from := NewGate(3), fixedClient(), netip.MustParseAddrPort("192.0.2.1:1000")
	check := func(now time.Time, from netip.AddrPort) []byte {
		return gate.Check(now, from, must(parse(client.Init())))
	}
	for i := range 3 {
		if check(epoch, from) != nil {
			t.Fatalf("handshake %d was held up", i)
		}
	}
	if !client.Receive(check(epoch, from)).Resend || check(epoch, from) != nil {
		t.Fatal("the fourth should pass with a cookie, and only so")
	}
	if check(epoch, netip.MustParseAddrPort("192.0.2.1:1001")) == nil {
		t.Error("a cookie worked from another port")
	}
	gate.unproven.SetBurst(0)
	if check(epoch.Add(29*time.Second), from) != nil || check(epoch.Add(30*time.Second), from) == nil {
		t.Error("a cookie should last one period more, and no longer")
	}
}

func TestTableLimits(t *testing.T) {
	for name, c := range map[string]struct {
		want int
		add  func(table *Table[int], i int) *Pending[int]
	}{
		"in all":   {100, func(t *Table[int], i int) *Pending[int] { return t.Add(Digest{byte(i)}, 0, token.Entitlement{Seat: i}) }},
		"a token":  {64, func(t *Table[int], i int) *Pending[int] { return t.Add(Digest{byte(i)}, 0, entitlement) }},
		"one Init": {4, func(t *Table[int], i int) *Pending[int] { return t.Add(Digest{}, i, entitlement) }},
	} {
		table, added := NewTable[int](100), 0
		for i := range 200 {
			if pending := c.add(table, i); pending != nil {
				table.Accept(epoch, pending, []byte("reply"), datagram.ID(i), datagram.Keys{})
				added++
			}
		}
		if added != c.want || table.Unused(epoch.Add(5*time.Second), 0) == nil {
			t.Errorf("%s: %d were kept, want %d", name, added, c.want)
		}
		table.Find(epoch.Add(5300*time.Millisecond), Digest{}, 0)
		if left := len(table.entries) + len(table.unused) + len(table.perToken) + len(table.perInit); left != 0 {
			t.Errorf("%s: %d entries outlived their time", name, left)
		}
	}
}

func TestASpectatorsTokenHas1024Handshakes(t *testing.T) {
	table := NewTable[int](2000)
	for i := range 2000 {
		table.Add(Digest{byte(i), byte(i >> 8)}, 0, token.Entitlement{Spectator: true})
	}
	if len(table.entries) != 1024 {
		t.Errorf("%d were kept", len(table.entries))
	}
}

func TestARefusalIsKeptForASecond(t *testing.T) {
	table := NewTable[int](1)
	table.Refuse(epoch, table.Add(Digest{}, 0, entitlement), []byte("reply"))
	if table.Find(epoch.Add(time.Second), Digest{}, 0) == nil || table.Find(epoch.Add(1300*time.Millisecond), Digest{}, 0) != nil {
		t.Error("it was kept for another time")
	}
}

func TestAnInitIsAtLeast640Bytes(t *testing.T) {
	for size, want := range map[int]error{640: nil, 639: datagram.ErrTruncated} {
		if _, err := parse(fixture("init")[:size]); !errors.Is(err, want) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
