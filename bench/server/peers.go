//go:build linux

package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/quic-go/quic-go"
	"github.com/xtaci/kcp-go/v5"
)

// fixedTLS suits both ends: each process derives the same certificate, and trusts it alone.
func fixedTLS(protocol string) *tls.Config {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"bench"}, NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		panic(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		RootCAs:      roots, ServerName: "bench", NextProtos: []string{protocol},
	}
}

type socketMessenger struct{ *websocket.Conn }

func (m socketMessenger) Write(message []byte) (int, error) {
	return len(message), m.Conn.Write(context.Background(), websocket.MessageBinary, message)
}

func (m socketMessenger) Read(buffer []byte) (int, error) {
	_, message, err := m.Conn.Read(context.Background())
	return copy(buffer, message), err
}

func (m socketMessenger) Close() error { return m.CloseNow() }

func serveWebSocket(address string) error {
	listener, err := tls.Listen("tcp", address, fixedTLS("http/1.1"))
	if err != nil {
		return err
	}
	h := startHub()
	announce()
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			go h.host(socketMessenger{conn})
		}
	}))
}

func dialWebSocket(address string, _ int) (messenger, error) {
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: fixedTLS("http/1.1")}}
	conn, _, err := websocket.Dial(context.Background(), "wss://"+address, &websocket.DialOptions{HTTPClient: web}) //nolint:bodyclose // The socket owns the body.
	return socketMessenger{conn}, err
}

// fastest is kcp-go's mode for the least delay, without forward error correction.
func fastest(session *kcp.UDPSession) messenger {
	session.SetNoDelay(1, 10, 2, 1)
	return session
}

func serveKCP(address string) error {
	cipher, err := kcp.NewAESGCMCrypt(make([]byte, 32))
	if err != nil {
		return err
	}
	listener, err := kcp.ListenWithOptions(address, cipher, 0, 0)
	if err != nil {
		return err
	}
	if err := listener.SetReadBuffer(4 << 20); err != nil {
		return err
	}
	h := startHub()
	announce()
	for {
		session, err := listener.AcceptKCP()
		if err != nil {
			return err
		}
		go h.host(fastest(session))
	}
}

func dialKCP(address string, _ int) (messenger, error) {
	cipher, err := kcp.NewAESGCMCrypt(make([]byte, 32))
	if err != nil {
		return nil, err
	}
	session, err := kcp.DialWithOptions(address, cipher, 0, 0)
	if err != nil {
		return nil, err
	}
	return fastest(session), nil
}

type quicMessenger struct{ *quic.Conn }

func (m quicMessenger) Write(message []byte) (int, error) {
	return len(message), m.SendDatagram(message)
}

func (m quicMessenger) Read(buffer []byte) (int, error) {
	message, err := m.ReceiveDatagram(context.Background())
	return copy(buffer, message), err
}

func (m quicMessenger) Close() error { return m.CloseWithError(0, "") }

func serveQUIC(address string) error {
	listener, err := quic.ListenAddr(address, fixedTLS("bench"), &quic.Config{EnableDatagrams: true})
	if err != nil {
		return err
	}
	h := startHub()
	announce()
	for {
		conn, err := listener.Accept(context.Background())
		if err != nil {
			return err
		}
		go h.host(quicMessenger{conn})
	}
}

func dialQUIC(address string, _ int) (messenger, error) {
	conn, err := quic.DialAddr(context.Background(), address, fixedTLS("bench"), &quic.Config{EnableDatagrams: true})
	return quicMessenger{conn}, err
}
