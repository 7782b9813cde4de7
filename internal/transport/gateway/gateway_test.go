package gateway

import (
	"bytes"
	"context"
	"errors"
	"net"
	"testing"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/dial"
	"github.com/rally/rally/internal/transport/refusal"
)

// everyWay runs a test over each kind of link, straight to the owner and through a relay.
func everyWay(t *testing.T, test func(t *testing.T, kind transport.Kind, entry, owner *node)) {
	for _, kind := range everyKind {
		t.Run(kind.String(), func(t *testing.T) {
			owner := startNode(t, "owner")
			test(t, kind, owner, owner)
		})
		t.Run(kind.String()+" relayed", func(t *testing.T) {
			owner := startNode(t, "owner")
			test(t, kind, startNode(t, "entry").relayTo(owner), owner)
		})
	}
}

func TestLinkCarriesEnvelopesAndKnowsItsClient(t *testing.T) {
	everyWay(t, func(t *testing.T, kind transport.Kind, entry, owner *node) {
		var local string
		conn := entry.join(t, kind, mint(clusterKey, "here", 3), dial.Options{
			Dial: func(_ context.Context, network, address string) (net.Conn, error) {
				socket := must(net.Dial(network, address))
				local = socket.LocalAddr().String()
				return socket, nil
			},
		})
		for _, size := range []int{1, 0, 100, 1170} {
			roundTrip(t, conn, bytes.Repeat([]byte{7}, size))
		}
		if err := conn.Send(make([]byte, 1171)); !errors.Is(err, dial.ErrTooLarge) {
			t.Errorf("sending too much: %v", err)
		}
		link := await(t, owner.accepted)
		if link.Claims().Seat != 3 || link.Kind() != kind || link.address().String() != local {
			t.Errorf("link is seat %d over %v from %v, want 3, %v, %v", link.Claims().Seat, link.Kind(), link.address(), kind, local)
		}
		if sent, received := conn.Traffic(); sent < 1170 || received < 1170 {
			t.Errorf("traffic = %d, %d", sent, received)
		}
		conn.Close()
		await(t, link.closed)
	})
}

func TestClosingALinkSendsWhatIsQueuedFirst(t *testing.T) {
	everyWay(t, func(t *testing.T, kind transport.Kind, entry, owner *node) {
		conn := entry.join(t, kind, mint(clusterKey, "here", 0), dial.Options{})
		roundTrip(t, conn, []byte("hello"))
		link := await(t, owner.accepted)
		link.Send([]byte("goodbye"))
		link.Close()
		if last, err := conn.Receive(); string(last) != "goodbye" {
			t.Fatalf("got %q, %v", last, err)
		}
		if _, err := conn.Receive(); !errors.Is(err, dial.ErrClosed) {
			t.Fatalf("after the last envelope: %v", err)
		}
		owner.Close()
		select {
		case <-link.closed:
			t.Error("the sink was told of its own Close")
		default:
		}
	})
}

func TestClosingTheGatewayTellsClientsAndSinks(t *testing.T) {
	everyWay(t, func(t *testing.T, kind transport.Kind, entry, owner *node) {
		conn := entry.join(t, kind, mint(clusterKey, "here", 0), dial.Options{})
		roundTrip(t, conn, []byte("hello"))
		owner.Close()
		await(t, await(t, owner.accepted).closed)
		ended := make(chan error)
		go func() { _, err := conn.Receive(); ended <- err }()
		if err := await(t, ended); !errors.Is(err, dial.ErrClosed) {
			t.Fatal(err)
		}
	})
}

func TestLinkThatTheActorsDeclineIsClosed(t *testing.T) {
	n := startNode(t, "a")
	n.routes.Store("leaving", transport.Route{Place: transport.Here})
	for _, kind := range everyKind {
		conn := n.join(t, kind, mint(clusterKey, "leaving", 0), dial.Options{})
		_ = conn.Send([]byte("hello"))
		if _, err := conn.Receive(); !errors.Is(err, dial.ErrClosed) {
			t.Errorf("%v: %v", kind, err)
		}
	}
}

func TestRefusalsAreNamed(t *testing.T) {
	wrongSecret := mint(clusterKey, "here", 0)
	wrongSecret.Secret[0]++
	altered := mint(clusterKey, "here", 0)
	altered.Sealed[20]++
	for name, c := range map[string]struct {
		seat token.Token
		want error
	}{
		"foreign":      {mint(otherKey, "here", 0), refusal.ErrBadToken},
		"wrong secret": {wrongSecret, refusal.ErrBadToken},
		"altered":      {altered, refusal.ErrBadToken},
		"ended":        {mint(clusterKey, "ended", 0), refusal.ErrMatchOver},
		"unknown":      {mint(clusterKey, "unknown", 0), dial.ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t, "a")
			n.routes.Store("ended", transport.Route{Place: transport.Ended})
			for _, kind := range everyKind {
				if _, err := n.dial(t, kind, c.seat, dial.Options{}); !errors.Is(err, c.want) {
					t.Errorf("%v: got %v, want %v", kind, err, c.want)
				}
			}
		})
	}
}

func TestClientIsRedirectedWhenTheOwnerHasItsOwnAddress(t *testing.T) {
	n, there := startNode(t, "a"), token.Endpoint{UDP: "b:1", WS: "ws://b", WebTransport: "https://b", Pinned: true}
	n.routes.Store("there", transport.Route{Place: transport.Elsewhere, Public: there})
	for _, kind := range everyKind {
		_, err := n.dial(t, kind, mint(clusterKey, "there", 0), dial.Options{})
		if redirect, ok := errors.AsType[*transport.RedirectError](err); !ok || redirect.To != there {
			t.Errorf("%v: %v", kind, err)
		}
	}
}

func TestStaleRoutesDoNotLoop(t *testing.T) {
	a, b := startNode(t, "a"), startNode(t, "b")
	a.relayTo(b.relayTo(a))
	for _, kind := range everyKind {
		if _, err := a.dial(t, kind, mint(clusterKey, "here", 0), dial.Options{}); !errors.Is(err, dial.ErrUnavailable) {
			t.Errorf("%v: %v", kind, err)
		}
	}
}

func TestKeyRotationDropsNobody(t *testing.T) {
	everyWay(t, func(t *testing.T, kind transport.Kind, entry, owner *node) {
		conn := entry.join(t, kind, mint(clusterKey, "here", 0), dial.Options{})
		for _, keys := range [][]string{{clusterKey, otherKey}, {otherKey, clusterKey}, {otherKey}} {
			for _, ring := range []*keyring.Ring{entry.config.Keys, owner.config.Keys} {
				if err := ring.Set(keys...); err != nil {
					t.Fatal(err)
				}
				roundTrip(t, conn, []byte("still here"))
			}
		}
		roundTrip(t, entry.join(t, kind, mint(otherKey, "here", 1), dial.Options{}), []byte("new"))
	})
}

func TestBadSettingsAreNamed(t *testing.T) {
	if _, err := New(Config{Origins: []string{"[oops"}}); err == nil || !bytes.Contains([]byte(err.Error()), []byte("[oops")) {
		t.Errorf("bad origin: %v", err)
	}
	if _, err := New(Config{Settings: Settings{MaxPending: 1}}); err == nil || !bytes.Contains([]byte(err.Error()), []byte("maxLinks")) {
		t.Errorf("bad limit: %v", err)
	}
}
