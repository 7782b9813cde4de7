package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/xtaci/kcp-go/v5"

	"github.com/rally/rally/internal/lab/netsim"
)

// connectKCP uses kcp-go's fastest mode, with AES-GCM and the given Reed-Solomon shards.
func connectKCP(data, parity int) connector {
	return func(client, server *netsim.Socket) (a, b io.ReadWriteCloser, err error) {
		key := make([]byte, 32)
		_, _ = rand.Read(key)
		open := func(socket *netsim.Socket) (*kcp.UDPSession, error) {
			cipher, err := kcp.NewAESGCMCrypt(key)
			if err != nil {
				return nil, err
			}
			session, err := kcp.NewConn3(1, socket.RemoteAddr(), cipher, data, parity, socket)
			if err != nil {
				return nil, err
			}
			session.SetNoDelay(1, 10, 2, 1)
			session.SetWindowSize(512, 512)
			session.SetACKNoDelay(true)
			return session, nil
		}
		a, errA := open(client)
		b, errB := open(server)
		return a, b, errors.Join(errA, errB)
	}
}

type quicEnd struct {
	*quic.Stream
	conn *quic.Conn
}

func (e quicEnd) Close() error { return e.conn.CloseWithError(0, "") }

func connectQUIC(client, server *netsim.Socket) (a, b io.ReadWriteCloser, err error) {
	// The simulated socket has no kernel buffer to size.
	if err := os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true"); err != nil {
		return nil, nil, err
	}
	secure, err := selfSigned()
	if err != nil {
		return nil, nil, err
	}
	config := &quic.Config{HandshakeIdleTimeout: patience, DisablePathMTUDiscovery: true}
	listener, err := quic.Listen(server, secure, config)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	dialed, err := quic.Dial(ctx, client, client.RemoteAddr(), secure, config)
	if err != nil {
		return nil, nil, err
	}
	accepted, err := listener.Accept(ctx)
	if err != nil {
		return nil, nil, err
	}
	// A stream exists for its peer once a byte has crossed it.
	opened, err := dialed.OpenStreamSync(ctx)
	if err == nil {
		_, err = opened.Write([]byte{0})
	}
	if err != nil {
		return nil, nil, err
	}
	taken, err := accepted.AcceptStream(ctx)
	if err == nil {
		_, err = io.ReadFull(taken, []byte{0})
	}
	return quicEnd{opened, dialed}, quicEnd{taken, accepted}, err
}

// selfSigned makes a configuration that serves both ends.
func selfSigned() (*tls.Config, error) {
	const name = "latency"
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs:      roots, ServerName: name, NextProtos: []string{name}, MinVersion: tls.VersionTLS13,
	}, nil
}
