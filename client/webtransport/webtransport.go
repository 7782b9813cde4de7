// Package webtransport lets the Go client play over WebTransport, as a browser does. It is for bots that
// stand in for browsers, since plain UDP costs less. It is a package of its own so that other programs
// do not carry QUIC.
//
//	import _ "github.com/rally/rally/client/webtransport"
//
//	player, err := client.Join(ctx, token, client.WithTransport(client.WebTransport))
package webtransport

import (
	"github.com/rally/rally/internal/transport/dial"
	"github.com/rally/rally/internal/transport/dial/wtdial"
)

func init() { dial.WebTransport = wtdial.Dial }
