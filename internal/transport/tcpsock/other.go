//go:build !linux

package tcpsock

import (
	"net"
	"time"
)

// Pollers adopt no connection here.
type Pollers struct{}

func NewPollers(time.Duration) *Pollers         { return nil }
func (*Pollers) Close()                         {}
func (*Pollers) adopt(net.Conn, func()) *Socket { return nil }

// Socket is never made here.
type Socket struct{}

func (*Socket) Run(func())                {}
func (*Socket) Backlog() int              { return 0 }
func (*Socket) CloseWrite()               {}
func (*Socket) Close()                    {}
func (*Socket) read([]byte) (int, error)  { return 0, net.ErrClosed }
func (*Socket) write([]byte) (int, error) { return 0, net.ErrClosed }
