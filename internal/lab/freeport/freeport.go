// Package freeport picks loopback ports for child processes, which must keep them across restarts.
package freeport

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// These lie below every system's ephemeral range, so no outgoing connection takes a port while
// its process is down.
const first, last = 10000, 30000

var handedOut sync.Map

// Address is a loopback HOST:PORT that is free for both TCP and UDP and that this process has not
// been given before. It has the preferred port if it can. Zero prefers none.
func Address(preferred int) (string, error) {
	port := preferred
	for range 1000 {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		if _, taken := handedOut.LoadOrStore(port, true); port != 0 && !taken && free(address) {
			return address, nil
		}
		port = first + rand.IntN(last-first)
	}
	return "", errors.New("no free port on 127.0.0.1")
}

func free(address string) bool {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return false
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return false
	}
	return udp.Close() == nil
}
