// Package wtdial opens a client's link over WebTransport. It stands apart from dial so that only
// the programs that use it carry QUIC.
package wtdial

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"slices"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport/dial"
	"github.com/rally/rally/internal/transport/wtconn"
)

// ErrUnknownCertificate means that a pinned address presented a certificate whose hash the client lacks.
var ErrUnknownCertificate = errors.New("the node's certificate is not one that the token names, which may be too old for WebTransport")

// Dial opens a link from a fresh socket. Once it has returned, ctx has no effect on the link.
func Dial(ctx context.Context, address string, seat token.Token, options dial.Options) (dial.Conn, error) {
	target, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	open := func(ctx context.Context, socket net.Conn) (dial.Conn, error) {
		conn, err := connect(ctx, socket, trust(target.Hostname(), seat, options))
		if err != nil {
			return nil, err
		}
		session, err := upgrade(ctx, conn, address)
		if err != nil {
			wtconn.Abort(conn)
			return nil, err
		}
		return dial.On(ctx, wtconn.New(conn, session), seat, options.StandbyID)
	}
	return dial.Each(ctx, options, "udp", net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "443")), open, dial.Conn.Close)
}

func trust(host string, seat token.Token, options dial.Options) *tls.Config {
	config := cmp.Or(options.TLS, new(tls.Config)).Clone()
	config.ServerName, config.NextProtos = cmp.Or(config.ServerName, host), []string{http3.NextProtoH3}
	if options.Pinned {
		// The hash takes the place of the chain and the name. TLS still proves that the node has the key.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			hash := sha256.Sum256(state.PeerCertificates[0].Raw)
			if !slices.ContainsFunc(seat.CertificateHashes, func(known []byte) bool { return bytes.Equal(known, hash[:]) }) {
				return ErrUnknownCertificate
			}
			return nil
		}
	}
	return config
}

// connect takes the socket over, and closes it with the connection.
func connect(ctx context.Context, socket net.Conn, secure *tls.Config) (*quic.Conn, error) {
	packets := &packetConn{Conn: socket}
	transport := &quic.Transport{Conn: packets}
	release := func() {
		socket.Close()
		transport.Close()
	}
	conn, err := transport.Dial(ctx, socket.RemoteAddr(), secure, wtconn.QUICConfig())
	if err != nil {
		release()
		return nil, err
	}
	packets.established.Store(true)
	context.AfterFunc(conn.Context(), release)
	return conn, nil
}

func upgrade(ctx context.Context, conn *quic.Conn, address string) (*webtransport.Session, error) {
	// The library does not heed ctx while it waits for the response.
	defer context.AfterFunc(ctx, func() { wtconn.Abort(conn) })()
	client, err := (&webtransport.Transport{Config: wtconn.SessionConfig()}).NewClientConn(conn)
	if err != nil {
		return nil, err
	}
	_, session, err := client.Dial(ctx, address, nil)
	return session, err
}
