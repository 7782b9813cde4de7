package dial

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/refusal"
)

const (
	// nextAddressAfter is how long an address is tried alone: the least that RFC 8305 advises.
	nextAddressAfter = 100 * time.Millisecond
	// maxAddresses bounds the sockets of one dial.
	maxAddresses = 16
)

// addresses lists the HOST:PORT of each of a name's IP addresses, best first. An app's own dialer is given the name.
func (o Options) addresses(ctx context.Context, hostPort string) ([]string, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if _, notIP := netip.ParseAddr(host); err != nil || notIP == nil || o.Dial != nil {
		return []string{hostPort}, nil
	}
	lookUp := o.LookUp
	if lookUp == nil {
		lookUp = net.DefaultResolver.LookupHost
	}
	found, err := lookUp(ctx, host)
	var addresses []string
	for _, ip := range found[:min(len(found), maxAddresses)] {
		addresses = append(addresses, net.JoinHostPort(ip, port))
	}
	return addresses, err
}

// Each races the addresses of a name, since over UDP only an answer shows which of them work. The next
// starts when one fails, or has been silent for a while. Open takes the socket over, and what loses is discarded.
func Each[T any](ctx context.Context, o Options, network, hostPort string, open func(context.Context, net.Conn) (T, error), discard func(T)) (T, error) {
	type outcome struct {
		opened T
		err    error
	}
	var none T
	addresses, failure := o.addresses(ctx, hostPort)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes, over := make(chan outcome), make(chan struct{})
	defer close(over)
	try := func(address string) {
		var opened T
		socket, err := o.dial(ctx, network, address)
		if err == nil {
			opened, err = open(ctx, socket)
		}
		select {
		case outcomes <- outcome{opened, err}:
		case <-over:
			if err == nil {
				discard(opened)
			}
		}
	}
	for running := 0; running+len(addresses) > 0; {
		var next <-chan time.Time
		if len(addresses) > 0 {
			go try(addresses[0])
			addresses, running, next = addresses[1:], running+1, time.After(nextAddressAfter)
		}
		select {
		case <-next:
		case last := <-outcomes:
			if last.err == nil || isAnswer(last.err) {
				return last.opened, last.err
			}
			running, failure = running-1, last.err
		}
	}
	return none, cmp.Or(failure, errNoAddress)
}

var errNoAddress = errors.New("the name has no address")

// isAnswer reports whether a node has spoken, so that the other addresses have nothing to add.
func isAnswer(err error) bool {
	_, redirected := errors.AsType[*transport.RedirectError](err)
	return redirected || refusal.Is(err) || errors.Is(err, ErrUnavailable)
}
