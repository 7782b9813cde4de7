package token

import wirev1 "github.com/rally/rally/proto/rally/wire/v1"

// Endpoint is the public addresses of a node or a load balancer. Any may be empty.
type Endpoint struct {
	// UDP is HOST:PORT.
	UDP string
	// WS is a ws:// or wss:// URL.
	WS string
	// WebTransport is an https:// URL. If it is Pinned, its certificate is known by its hash.
	WebTransport string
	Pinned       bool
}

// Addressed is a message that holds an endpoint.
type Addressed interface {
	GetUdp() string
	GetWs() string
	GetAddresses() []*wirev1.Address
}

// EndpointOf reads a message's endpoint, but for the kinds of address that this build does not know.
func EndpointOf(message Addressed) Endpoint {
	endpoint := Endpoint{UDP: message.GetUdp(), WS: message.GetWs()}
	for _, address := range message.GetAddresses() {
		if address.GetKind() == wirev1.AddressKind_ADDRESS_KIND_WEBTRANSPORT && endpoint.WebTransport == "" {
			endpoint.WebTransport, endpoint.Pinned = address.GetAddress(), address.GetPinned()
		}
	}
	return endpoint
}

// Message is the reverse of EndpointOf.
func (e Endpoint) Message() *wirev1.Endpoint {
	return &wirev1.Endpoint{Udp: e.UDP, Ws: e.WS, Addresses: e.Addresses()}
}

// Addresses lists those that have no field of their own in a message.
func (e Endpoint) Addresses() []*wirev1.Address {
	if e.WebTransport == "" {
		return nil
	}
	return []*wirev1.Address{{Kind: wirev1.AddressKind_ADDRESS_KIND_WEBTRANSPORT, Address: e.WebTransport, Pinned: e.Pinned}}
}
