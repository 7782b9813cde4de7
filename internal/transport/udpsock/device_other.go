//go:build !linux

package udpsock

import "net"

func newDevice(conn *net.UDPConn, options Options) (device, error) {
	return portable{conn, options.MaxSize}, nil
}
