package udpsock

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// format is what a socket's message headers hold.
type format struct {
	ipv6 bool
	// wildcard sockets learn and set their own address for each datagram.
	wildcard bool
}

func prepare(fd int) (format, error) {
	name, err := unix.Getsockname(fd)
	switch name := name.(type) {
	case *unix.SockaddrInet4:
		if name.Addr == [4]byte{} {
			return format{wildcard: true}, unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
		}
	case *unix.SockaddrInet6:
		if name.Addr == [16]byte{} {
			return format{ipv6: true, wildcard: true}, unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
		}
		return format{ipv6: true}, nil
	}
	return format{}, err
}

// headers is the argument of recvmmsg and sendmmsg, and all that it points to but the data.
type headers struct {
	messages [batchSize]struct {
		header unix.Msghdr
		length uint32
	}
	vectors  [batchSize]unix.Iovec
	names    [batchSize]sockaddr
	controls [batchSize]control
}

// sockaddr has room for a sockaddr_in6. In both families the port follows the family.
type sockaddr [unix.SizeofSockaddrInet6]byte

// control has room for an in6_pktinfo (address, interface) or an in_pktinfo (interface, address, ...).
type control struct {
	header unix.Cmsghdr
	info   [24]byte
}

// call never blocks, so it need not tell the scheduler.
func (h *headers) call(trap uintptr, fd, first, count int) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(&h.messages[first])), uintptr(count), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func (h *headers) point(i int, data []byte) *unix.Msghdr {
	h.vectors[i].Base = unsafe.SliceData(data)
	h.vectors[i].SetLen(len(data))
	header := &h.messages[i].header
	*header = unix.Msghdr{Name: &h.names[i][0], Namelen: unix.SizeofSockaddrInet6, Iov: &h.vectors[i], Iovlen: 1}
	return header
}

// expect readies a slot for reading.
func (h *headers) expect(i int, buffer []byte, f format) {
	header := h.point(i, buffer)
	if f.wildcard {
		header.Control = (*byte)(unsafe.Pointer(&h.controls[i]))
		header.SetControllen(int(unsafe.Sizeof(control{})))
	}
}

// sender decodes a slot that was read.
func (h *headers) sender(i int, f format) (peer Peer) {
	name, info, hasInfo := &h.names[i], &h.controls[i].info, h.messages[i].header.Controllen > 0
	remote := netip.AddrFrom4([4]byte(name[4:]))
	if f.ipv6 {
		remote = netip.AddrFrom16([16]byte(name[8:])).Unmap()
	}
	peer.Remote = netip.AddrPortFrom(remote, binary.BigEndian.Uint16(name[2:]))
	if hasInfo && f.ipv6 {
		peer.Local = netip.AddrFrom16([16]byte(info[:])).Unmap()
	} else if hasInfo {
		peer.Local = netip.AddrFrom4([4]byte(info[4:]))
	}
	return peer
}

// address readies a slot for sending. The kernel refuses an address of the wrong family.
func (h *headers) address(i int, packet Packet, f format) {
	header, name, remote := h.point(i, packet.Data), &h.names[i], packet.Peer.Remote.Addr()
	*name = sockaddr{}
	binary.BigEndian.PutUint16(name[2:], packet.Peer.Remote.Port())
	if remote.Is4() && !f.ipv6 {
		binary.NativeEndian.PutUint16(name[:], unix.AF_INET)
		*(*[4]byte)(name[4:]) = remote.As4()
	} else {
		binary.NativeEndian.PutUint16(name[:], unix.AF_INET6)
		*(*[16]byte)(name[8:]) = remote.As16()
	}

	local := packet.Peer.Local
	if !f.wildcard || !local.IsValid() || (!f.ipv6 && !local.Is4()) {
		return
	}
	c, size := &h.controls[i], unix.SizeofInet6Pktinfo
	*c = control{header: unix.Cmsghdr{Level: unix.IPPROTO_IPV6, Type: unix.IPV6_PKTINFO}}
	if f.ipv6 {
		*(*[16]byte)(c.info[:]) = local.As16()
	} else {
		c.header.Level, c.header.Type, size = unix.IPPROTO_IP, unix.IP_PKTINFO, unix.SizeofInet4Pktinfo
		*(*[4]byte)(c.info[4:]) = local.As4()
	}
	c.header.SetLen(unix.CmsgLen(size))
	header.Control = (*byte)(unsafe.Pointer(c))
	header.SetControllen(unix.CmsgSpace(size))
}
