package node

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/rally/rally/internal/auth/tlsfiles"
	"github.com/rally/rally/internal/auth/token"
)

// listeners are all bound before anything starts, so that a busy port is the only error shown.
type listeners struct {
	api, ws, peer net.Listener
	udp, relay    *net.UDPConn
	apiTLS, wsTLS *tls.Config

	// quic is nil if WebTransport is off, and quicTLS if the nodes make their own certificates.
	quic    *net.UDPConn
	quicTLS *tls.Config

	apiURL, advertisedPeer string
	public                 token.Endpoint

	open []io.Closer
}

func listen(network Network) (*listeners, error) {
	l := &listeners{}
	err := l.bind(network)
	if err == nil {
		err = l.advertise(network)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *listeners) bind(network Network) (err error) {
	if l.apiTLS, err = certificate("--api-tls-cert", network.APICert, "--api-tls-key", network.APICertKey); err != nil {
		return err
	}
	if l.wsTLS, err = certificate("--ws-tls-cert", network.WSCert, "--ws-tls-key", network.WSKey); err != nil {
		return err
	}
	// RALLY_API is a URL to the other commands, and one shell may run both.
	if l.api, err = l.tcp("--api", strings.TrimSuffix(strings.TrimPrefix(network.API, "http://"), "/")); err != nil {
		return err
	}
	if l.ws, err = l.tcp("--ws", network.WS); err != nil {
		return err
	}
	if l.udp, err = l.datagrams("--udp", network.UDP); err != nil {
		return err
	}
	if err := l.bindWebTransport(network.WebTransport); err != nil {
		return err
	}
	// With port 0, the number that TCP picks may be taken for UDP.
	for attempt := 1; ; attempt++ {
		if l.peer, err = l.tcp("--peer", network.Peer); err != nil {
			return err
		}
		l.relay, err = l.datagrams("--peer", l.peer.Addr().String())
		if err == nil || attempt == 10 || !strings.HasSuffix(network.Peer, ":0") {
			return err
		}
		_ = l.peer.Close()
	}
}

func (l *listeners) tcp(flag, address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, bindError(flag, address, err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, bindError(flag, address, err)
	}
	l.open = append(l.open, listener)
	return listener, nil
}

func (l *listeners) datagrams(flag, address string) (*net.UDPConn, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, bindError(flag, address, err)
	}
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, bindError(flag, address, err)
	}
	l.open = append(l.open, conn)
	return conn.(*net.UDPConn), nil
}

func bindError(flag, address string, err error) error {
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		err = operation.Err
	}
	return fmt.Errorf("cannot listen on %q (%w): give %s a free HOST:PORT", address, err, flag)
}

func (l *listeners) close() {
	for _, listener := range l.open {
		_ = listener.Close()
	}
}

func (l *listeners) advertise(network Network) error {
	apiScheme, wsScheme := "http://", "ws://"
	if l.apiTLS != nil {
		apiScheme = "https://"
	}
	if l.wsTLS != nil {
		wsScheme = "wss://"
	}
	machine := machineAddress()
	l.apiURL = apiScheme + reachable(l.api.Addr(), loopback)
	l.public.UDP = cmp.Or(bracketed(network.PublicUDP, l.udp.LocalAddr()), reachable(l.udp.LocalAddr(), machine))
	l.public.WS = cmp.Or(bracketed(network.PublicWS, l.ws.Addr()), wsScheme+reachable(l.ws.Addr(), machine))
	l.advertisedPeer = cmp.Or(network.AdvertisePeer, reachable(l.peer.Addr(), machine))
	if _, _, err := net.SplitHostPort(l.advertisedPeer); err != nil {
		l.advertisedPeer = net.JoinHostPort(strings.Trim(l.advertisedPeer, "[]"), strconv.Itoa(l.peer.Addr().(*net.TCPAddr).Port))
	}

	if !dialable(l.public.UDP) {
		return fmt.Errorf("--public-udp is %q: give the HOST:PORT that players can reach, with an IPv6 address in brackets", l.public.UDP)
	}
	if parsed, err := url.Parse(l.public.WS); err != nil || parsed.Hostname() == "" || lacksBrackets(parsed) || (parsed.Scheme != "ws" && parsed.Scheme != "wss") {
		return fmt.Errorf("--public-ws is %q: give a URL such as wss://play.example.com, with an IPv6 address in brackets", l.public.WS)
	}
	if !dialable(l.advertisedPeer) {
		return fmt.Errorf("--advertise-peer is %q: give the HOST or HOST:PORT that other nodes can reach", network.AdvertisePeer)
	}
	return l.advertiseWebTransport(network.WebTransport, machine)
}

// bracketed mends an address or URL that a template made of an IPv6 address and the listener's port.
// With any other ending, the last group could be part of the address.
func bracketed(text string, listener net.Addr) string {
	authority := text
	if _, rest, isURL := strings.Cut(text, "://"); isURL {
		authority, _, _ = strings.Cut(rest, "/")
	}
	_, port, _ := net.SplitHostPort(listener.String())
	host, hasPort := strings.CutSuffix(authority, ":"+port)
	if ip, err := netip.ParseAddr(host); !hasPort || err != nil || !ip.Is6() {
		return text
	}
	return strings.Replace(text, authority, net.JoinHostPort(host, port), 1)
}

func lacksBrackets(u *url.URL) bool { return strings.Contains(u.Hostname(), ":") && u.Host[0] != '[' }

func dialable(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" || strings.ContainsAny(host, "/ ") {
		return false
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsUnspecified() {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// reachable is a listener's address, with a real one in place of "all interfaces".
func reachable(listener net.Addr, fallback netip.Addr) string {
	address, err := netip.ParseAddrPort(listener.String())
	if err == nil && address.Addr().IsUnspecified() {
		return netip.AddrPortFrom(fallback, address.Port()).String()
	}
	return listener.String()
}

// machineAddress is the first address that another machine might reach, IPv4 for choice.
func machineAddress() netip.Addr {
	best := loopback
	interfaces, _ := net.Interfaces()
	for _, candidate := range interfaces {
		if candidate.Flags&net.FlagRunning == 0 || candidate.Flags&net.FlagLoopback != 0 {
			continue
		}
		addresses, _ := candidate.Addrs()
		for _, address := range addresses {
			prefix, err := netip.ParsePrefix(address.String())
			switch ip := prefix.Addr(); {
			case err != nil || !ip.IsGlobalUnicast():
			case ip.Is4():
				return ip
			case best == loopback:
				best = ip
			}
		}
	}
	return best
}

// certificate is nil when neither file is named.
func certificate(certFlag, certFile, keyFlag, keyFile string) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, fmt.Errorf("%s and %s go together: give both", certFlag, keyFlag)
	}
	config, err := tlsfiles.Config(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certFlag, keyFlag, err)
	}
	return config, nil
}
