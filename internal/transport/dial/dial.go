// Package dial opens a client's link to one endpoint, over UDP or WebSocket. Package wtdial adds WebTransport.
package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/refusal"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Conn is the client's end of a link.
type Conn interface {
	// Send sends one envelope of at most transport.MaxPayload bytes. It keeps no reference to it,
	// never waits for the network, and may be called from any goroutine. Loss is not an error.
	Send(envelope []byte) error
	// Receive waits for the next envelope, which is valid until the next call. Only one goroutine
	// may call it. An error is final: the link is closed.
	Receive() ([]byte, error)
	// Close sends what is queued, tells the server and ends a waiting Receive. It does not block.
	Close()
	// Wait follows Close, and returns once what was queued has left, or been given up, or ctx has ended.
	Wait(ctx context.Context)
	// Traffic counts the payload bytes that went through the socket.
	Traffic() (sent, received uint64)
}

// Options are the optional parts of a dial.
type Options struct {
	// Dial opens the socket, on network "udp" or "tcp". Nil means a net.Dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// LookUp gives the IP addresses of a name, unless Dial is set. Nil means the system's resolver.
	LookUp func(ctx context.Context, host string) ([]string, error)
	// TLS is for wss:// and https:// endpoints. Nil means the system's roots.
	TLS *tls.Config
	// Pinned has a WebTransport certificate checked against the token's hashes instead.
	Pinned bool
	// StandbyID, unless 0, asks for a standby link to the node that it names.
	StandbyID uint64
}

// Func opens a link of one kind.
type Func func(ctx context.Context, address string, seat token.Token, options Options) (Conn, error)

// WebTransport is nil unless the program imports client/webtransport.
var WebTransport Func

func (o Options) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if o.Dial != nil {
		return o.Dial(ctx, network, address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// A dial's error is final if it is a refusal. Any other is worth another try.
var (
	// ErrUnavailable means that the node cannot reach the match just now.
	ErrUnavailable = errors.New("the node cannot reach the match")
	// ErrClosed means that either end closed the link.
	ErrClosed = errors.New("the link is closed")
	// ErrTooLarge means that an envelope is over transport.MaxPayload.
	ErrTooLarge = errors.New("the envelope is too large")
)

// replyError is nil if the link that was asked for is open. A node that knows no standby links answers
// a request for one with a link to the owner, which will not do.
func replyError(reply *wirev1.OpenReply, standbyID uint64) error {
	switch reply.GetStatus() {
	case transport.Accepted(standbyID):
		return nil
	case wirev1.OpenStatus_OPEN_STATUS_REDIRECT:
		return &transport.RedirectError{To: token.EndpointOf(reply.GetRedirect())}
	default:
		return cmp.Or(refusal.OfReply(reply), ErrUnavailable)
	}
}
