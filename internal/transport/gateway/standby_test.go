package gateway

import (
	"errors"
	"testing"

	"github.com/rally/rally/internal/transport/dial"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func TestAStandbyLinkIsIdleUntilItIsClaimedOn(t *testing.T) {
	for _, kind := range everyKind {
		standby := startNode(t, "standby")
		for name, door := range map[string]*node{"direct": standby, "relayed": startNode(t, "relay").relayTo(standby)} {
			t.Run(kind.String()+" "+name, func(t *testing.T) {
				conn := door.join(t, kind, mint(clusterKey, "here", 0), dial.Options{StandbyID: standby.id()})
				roundTrip(t, conn, nil)
				if links := standby.metrics.StandbyLinks.Value(); links != 1 || len(standby.accepted) > 0 {
					t.Fatalf("%d standby links, and %d that reached the actors", links, len(standby.accepted))
				}
				standby.Announce("here", 5)
				var notice wirev1.Envelope
				for notice.Control == nil { // An empty envelope decodes too.
					if err := notice.UnmarshalVT(must(conn.Receive())); err != nil {
						t.Fatal(err)
					}
				}
				if err := conn.Send([]byte("claim")); err != nil || notice.Control.GetTakeover().GetEpoch() != 5 {
					t.Fatalf("%v, after %v", err, &notice)
				}
				link := await(t, standby.accepted)
				conn.Close()
				await(t, link.closed)
				if link.transcript() != "claim" || link.Kind() != kind {
					t.Errorf("the actors got %q over %v", link.transcript(), link.Kind())
				}
			})
		}
	}
}

func TestAStandbyLinkToAnUnknownNodeIsUnavailable(t *testing.T) {
	n := startNode(t, "a")
	for _, kind := range everyKind {
		if _, err := n.dial(t, kind, mint(clusterKey, "here", 0), dial.Options{StandbyID: n.id() + 1}); !errors.Is(err, dial.ErrUnavailable) {
			t.Errorf("%v: %v", kind, err)
		}
	}
}

func TestStandbyLinksLeaveHalfOfTheLinksToPlayers(t *testing.T) {
	for _, kind := range everyKind {
		n := startNode(t, "a", func(c *Config) { c.Settings.MaxLinks = 4 })
		var last dial.Conn
		for seat := range 3 {
			last = n.join(t, kind, mint(clusterKey, "here", seat), dial.Options{StandbyID: n.id()})
			if seat < 2 {
				roundTrip(t, last, nil)
			}
		}
		_ = last.Send(nil)
		if _, err := last.Receive(); !errors.Is(err, dial.ErrClosed) {
			t.Errorf("the third standby link over %v: %v", kind, err)
		}
		for seat := range 2 {
			roundTrip(t, n.join(t, kind, mint(clusterKey, "here", seat), dial.Options{}), []byte("play"))
		}
	}
}
