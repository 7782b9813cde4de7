package node

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/auth/selfsigned"
	"github.com/rally/rally/internal/auth/token"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// maxWebTransportURL keeps a status, which may hold two, within one packet.
const maxWebTransportURL = 200

func (w *WebTransport) complete() error {
	w.Rotation = cmp.Or(w.Rotation, selfsigned.MaxPeriod)
	switch {
	case w.Rotation < selfsigned.MinPeriod || w.Rotation > selfsigned.MaxPeriod:
		return errors.New("--webtransport-rotation must be from 1s to 168h, since browsers trust a self-made certificate for under 14 days")
	case w.Address == "" && w.Public+w.Cert+w.Key != "":
		return errors.New("--public-webtransport and --webtransport-tls-cert need a listener: add --webtransport :7404")
	}
	return nil
}

func (l *listeners) bindWebTransport(w WebTransport) (err error) {
	if w.Address == "" {
		return nil
	}
	if l.quicTLS, err = certificate("--webtransport-tls-cert", w.Cert, "--webtransport-tls-key", w.Key); err != nil {
		return err
	}
	l.quic, err = l.datagrams("--webtransport", w.Address)
	return err
}

func (l *listeners) advertiseWebTransport(w WebTransport, machine netip.Addr) error {
	if l.quic == nil {
		return nil
	}
	public := cmp.Or(bracketed(w.Public, l.quic.LocalAddr()), reachable(l.quic.LocalAddr(), machine))
	if dialable(public) {
		public = "https://" + public
	}
	parsed, err := url.Parse(public)
	if err != nil || parsed.Scheme != "https" || parsed.User != nil || parsed.Fragment != "" || len(public) > maxWebTransportURL ||
		!dialable(net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "443"))) || lacksBrackets(parsed) {
		return fmt.Errorf("--public-webtransport is %q: give a URL of up to %d characters such as https://play.example.com:7404, with an IPv6 address in brackets",
			w.Public, maxWebTransportURL)
	}
	l.public.WebTransport, l.public.Pinned = public, l.quicTLS == nil
	return nil
}

// checkWebTransportName finds a certificate that every browser would refuse, and fall back from without a word.
func (l *listeners) checkWebTransportName() error {
	if l.quicTLS == nil {
		return nil
	}
	public, err := url.Parse(l.public.WebTransport)
	if err != nil {
		return err
	}
	certificate, err := l.quicTLS.GetCertificate(nil)
	if err != nil {
		return err
	}
	return certificate.Leaf.VerifyHostname(public.Hostname())
}

// directions tell a node's clients how to reach it over WebTransport.
type directions struct {
	public       token.Endpoint
	certificates *selfsigned.Certificates
	last         atomic.Pointer[wirev1.Directions]
}

// current is nil if WebTransport is off, and otherwise the same pointer until the hashes change.
func (d *directions) current() *wirev1.Directions {
	if d.public.WebTransport == "" {
		return nil
	}
	var hashes [][]byte
	if d.public.Pinned {
		hashes = d.certificates.Hashes(time.Now())
	}
	if last := d.last.Load(); last == nil || !slices.EqualFunc(last.CertificateHashes, hashes, bytes.Equal) {
		d.last.CompareAndSwap(last, &wirev1.Directions{Addresses: d.public.Addresses(), CertificateHashes: hashes})
	}
	return d.last.Load()
}
