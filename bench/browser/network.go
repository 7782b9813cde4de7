//go:build linux

package main

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rally/rally/internal/lab/netsim"
)

const (
	insideVariable = "BENCH_IN_NAMESPACE"
	device         = "lossy0"
	// Nodes listen at near, and are reached at far. No interface has that address, so the kernel hands its packets to the device.
	near = "10.77.0.1"
	far  = "10.77.0.2"
)

// isolate runs this program again in a network namespace of its own, and returns only there.
func isolate() {
	if os.Getenv(insideVariable) != "" {
		return
	}
	again := exec.Command("/proc/self/exe", os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), insideVariable+"=1"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	if err := again.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "run in a network namespace:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// network delays and drops the IP packets to and from far, so TCP and QUIC both meet real loss.
type network struct{ in *netsim.Socket }

func startNetwork(seed uint64) (*network, error) {
	tun, err := openDevice()
	if err != nil {
		return nil, fmt.Errorf("make a TUN device: %w", err)
	}
	for _, line := range []string{"link set lo up", "addr add " + near + "/24 dev " + device, "link set " + device + " up"} {
		if output, err := exec.Command("ip", strings.Fields(line)...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("ip %s: %w: %s", line, err, output)
		}
	}
	in, out := netsim.Pipe(seed, netsim.Profile{})
	go pump(tun.Read, func(packet []byte) {
		if reflect(packet) {
			_, _ = in.Write(packet)
		}
	})
	go pump(out.Read, func(packet []byte) { _, _ = tun.Write(packet) })
	return &network{in}, nil
}

func (n *network) set(profile netsim.Profile) {
	n.in.Outgoing(func(path *netsim.Path) { path.Profile, path.Stats = profile, netsim.Stats{} })
}

// lost is the share of packets dropped since set.
func (n *network) lost() (share float64) {
	n.in.Outgoing(func(path *netsim.Path) { share = float64(path.Stats.Dropped) / float64(path.Stats.Packets) })
	return share
}

func openDevice() (*os.File, error) {
	request, err := unix.NewIfreq(device)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), device), nil
}

func pump(read func([]byte) (int, error), deliver func([]byte)) {
	buffer := make([]byte, 2048)
	for n, err := read(buffer); err == nil; n, err = read(buffer) {
		deliver(buffer[:n])
	}
}

// reflect turns an IPv4 packet for far into one from there. Swapping the addresses leaves every checksum right.
func reflect(packet []byte) bool {
	if len(packet) < 20 || packet[0]>>4 != 4 || netip.AddrFrom4([4]byte(packet[16:])).String() != far {
		return false
	}
	source, destination := (*[4]byte)(packet[12:]), (*[4]byte)(packet[16:])
	*source, *destination = *destination, *source
	return true
}
