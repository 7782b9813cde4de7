//go:build unix

package testcluster

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Cut parts the node from its peers and from etcd, both ways, but not from players or API callers.
// As in a real partition, connections stall and do not close. It needs Options.Cuttable, and Linux.
func (n *Node) Cut() {
	t := n.cluster.t
	t.Helper()
	if _, err := os.Stat("/proc/net/tcp"); err != nil || !n.cluster.options.Cuttable {
		t.Fatalf("Cut needs Options.Cuttable and Linux")
	}
	n.cut.Store(true)
}

// Heal undoes Cut. What was held on TCP connections arrives late.
func (n *Node) Heal() {
	n.cut.Store(false)
	n.etcdCut.Store(false)
}

// CutFromEtcd is Cut for etcd alone.
func (n *Node) CutFromEtcd() { n.etcdCut.Store(true) }

// ResetLinks resets every TCP connection between nodes, as a proxy that restarts would, and counts
// them. It needs Options.Cuttable.
func (c *Cluster) ResetLinks() (reset int) {
	c.links.Range(func(link, _ any) bool {
		conn, _ := link.(*net.TCPConn)
		_ = conn.SetLinger(0)
		_ = conn.Close()
		reset++
		return true
	})
	return reset
}

func (n *Node) partedFrom(other *Node) bool {
	return n.cut.Load() || (other != nil && other.cut.Load())
}

func (n *Node) proxyTCP(front, back string) {
	listener, err := net.Listen("tcp", front)
	n.cluster.must(err)
	n.cluster.t.Cleanup(func() {
		_ = listener.Close()
		n.Heal()
	})
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go n.splice(caller, back)
		}
	}()
}

func (n *Node) splice(caller net.Conn, back string) {
	defer caller.Close()
	from := n.cluster.dialer(caller)
	toEtcd := back != n.Peer
	if !toEtcd {
		n.cluster.links.Store(caller, nil)
		defer n.cluster.links.Delete(caller)
	}
	hold := func() {
		for n.partedFrom(from) || toEtcd && n.etcdCut.Load() {
			time.Sleep(10 * time.Millisecond)
		}
	}
	hold()
	callee, err := net.Dial("tcp", back)
	if err != nil {
		return
	}
	pump := func(to, from net.Conn) {
		defer to.Close()
		buffer := make([]byte, 32<<10)
		for {
			size, readErr := from.Read(buffer)
			hold()
			if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
				return
			}
		}
	}
	go pump(callee, caller)
	pump(caller, callee)
}

// dialer finds the node that holds the far end of a loopback connection, by the socket's inode.
func (c *Cluster) dialer(conn net.Conn) *Node {
	port := func(address net.Addr) string { return fmt.Sprintf(":%04X", address.(*net.TCPAddr).Port) }
	table, _ := os.ReadFile("/proc/net/tcp")
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) > 9 && strings.HasSuffix(fields[1], port(conn.RemoteAddr())) && strings.HasSuffix(fields[2], port(conn.LocalAddr())) {
			return c.find(func(node *Node) bool { return node.holds("socket:[" + fields[9] + "]") })
		}
	}
	return nil
}

func (n *Node) holds(socket string) bool {
	if !n.Running() {
		return false
	}
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", n.PID()))
	return slices.ContainsFunc(files, func(file string) bool {
		target, _ := os.Readlink(file)
		return target == socket
	})
}

func (c *Cluster) find(wanted func(*Node) bool) *Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.Nodes, wanted); i >= 0 {
		return c.Nodes[i]
	}
	return nil
}

// proxyUDP carries relayed packets, with one socket towards the node for each sender.
func (n *Node) proxyUDP(front, back string) {
	listener, err := net.ListenPacket("udp", front)
	n.cluster.must(err)
	var pumps sync.WaitGroup
	n.cluster.t.Cleanup(func() {
		_ = listener.Close()
		pumps.Wait()
	})
	pumps.Go(func() {
		routes := map[string]net.PacketConn{}
		target, _ := net.ResolveUDPAddr("udp", back)
		eachDatagram(listener, func(datagram []byte, sender net.Addr) {
			from := n.cluster.find(func(node *Node) bool { return node.Peer == sender.String() })
			route := routes[sender.String()]
			if route == nil {
				var err error
				if route, err = net.ListenPacket("udp", "127.0.0.1:0"); err != nil {
					return
				}
				routes[sender.String()] = route
				pumps.Go(func() {
					eachDatagram(route, func(reply []byte, _ net.Addr) {
						if !n.partedFrom(from) {
							_, _ = listener.WriteTo(reply, sender)
						}
					})
				})
			}
			if !n.partedFrom(from) {
				_, _ = route.WriteTo(datagram, target)
			}
		})
		for _, route := range routes {
			_ = route.Close()
		}
	})
}

func eachDatagram(conn net.PacketConn, handle func([]byte, net.Addr)) {
	buffer := make([]byte, 64<<10)
	for {
		size, sender, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		handle(buffer[:size], sender)
	}
}
