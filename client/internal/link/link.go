// Package link finds a link to a match's owner, claims the seat on it, and replaces it when it
// fails. It knows nothing of what is played there.
//
// [Manager] is the entry. It joins a finder, which races dials along the known routes and claims the
// seat on the first to open, to a watchdog and an upgrader, which say when to look for another link.
// A standbyLink is kept ready beside the seat's link, and spares the search after a failover.
//
// Its types are state machines without goroutines, clocks or sockets. Every `now` is the time since
// an origin of the caller's choice.
package link

import (
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/transport"
)

// never is a deadline that does not come.
const never = reliable.Never

// ID names one link, from its dial to its end. None is used twice, so news of an old link cannot be
// taken for news of another.
type ID uint64

// Target is an endpoint, and which of its addresses to use.
type Target struct {
	Endpoint token.Endpoint
	Kind     transport.Kind
}

// Address is empty if the endpoint has none of this kind.
func (t Target) Address() string { return t.Kind.Address(t.Endpoint) }

func (t Target) same(other Target) bool {
	return t.Kind == other.Kind && t.Address() == other.Address()
}

// Network makes links for a Manager. Its methods must not block, nor call the Manager.
type Network interface {
	// Dial starts a handshake from a fresh socket. Manager.Opened or Manager.Lost follows.
	Dial(ID, Target)
	// DialStandby is Dial for a standby link to the node with an id.
	DialStandby(id ID, target Target, standbyID uint64)
	// Trust replaces the certificate hashes of the token, for the dials that follow.
	Trust(certificateHashes [][]byte)
	// Send must not keep the envelope.
	Send(id ID, envelope []byte)
	// Close ends a link or its dial. It is called once for each dial, also after Manager.Lost.
	Close(ID)
}

// Link is a link whose handshake is done.
type Link struct {
	*reliable.Conn
	id     ID
	target Target
	meter  quality.Meter
	// revision is that of the newest status that the server has sent on it.
	revision uint32
	// asleep is what that status said.
	asleep bool
}

func newLink(settings *Settings, d dialing, now time.Duration) *Link {
	return &Link{Conn: reliable.NewConn(&settings.Reliable, now), id: d.id, target: d.target}
}
