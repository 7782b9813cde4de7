package udpsock

import (
	"bytes"
	"net"
	"net/netip"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const maxSize = 100

// eachDevice runs a test on this system's device, on its cadence and off it, and on the portable one.
func eachDevice(t *testing.T, network, listen string, test func(t *testing.T, socket *Socket, port uint16)) {
	for _, name := range []string{"cadence", "no cadence", "portable"} {
		t.Run(network+" "+listen+" "+name, func(t *testing.T) {
			conn, err := net.ListenUDP(network, must(net.ResolveUDPAddr(network, listen)))
			if err != nil {
				t.Skip(err)
			}
			port, options := conn.LocalAddr().(*net.UDPAddr).AddrPort().Port(), Options{MaxSize: maxSize}
			if name == "cadence" {
				options.Cadence = time.Millisecond
			}
			socket := &Socket{device: portable{conn, maxSize}, options: options}
			if name != "portable" {
				socket = must(New(conn, options))
			}
			served := make(chan struct{})
			go func() {
				defer close(served)
				socket.Serve(func(_ time.Time, packets []Packet) {
					for _, packet := range packets {
						socket.Send(packet.Peer, []byte(strconv.Itoa(len(packet.Data))))
					}
					socket.Flush()
				})
			}()
			test(t, socket, port)
			socket.Close()
			<-served
			socket.Send(Peer{Remote: netip.AddrPortFrom(netip.IPv6Loopback(), port)}, nil)
			socket.Close()
		})
	}
}

func connect(t *testing.T, host string, port uint16) net.Conn {
	conn := must(net.Dial("udp", net.JoinHostPort(host, strconv.Itoa(int(port)))))
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	return conn
}

func expect(t *testing.T, conn net.Conn, length int) {
	t.Helper()
	buffer := make([]byte, 10)
	if n, err := conn.Read(buffer); string(buffer[:n]) != strconv.Itoa(length) {
		t.Fatalf("got %q, %v; want %d", buffer[:n], err, length)
	}
}

func TestEveryKindOfAddress(t *testing.T) {
	for _, c := range [][3]string{
		{"udp", "127.0.0.1:0", "127.0.0.1"}, {"udp", "[::1]:0", "::1"}, {"udp", ":0", "127.0.0.1"}, {"udp4", ":0", "127.0.0.1"},
	} {
		eachDevice(t, c[0], c[1], func(t *testing.T, _ *Socket, port uint16) {
			conn := connect(t, c[2], port)
			for _, size := range []int{0, 1, maxSize, 5000} {
				must(conn.Write(bytes.Repeat([]byte{1}, size)))
				expect(t, conn, min(size, maxSize+1))
			}
		})
	}
}

func TestBurstOfSeveralBatchesKeepsItsOrder(t *testing.T) {
	eachDevice(t, "udp", "127.0.0.1:0", func(t *testing.T, _ *Socket, port uint16) {
		conn := connect(t, "127.0.0.1", port)
		for i := range 2*batchSize + 9 {
			must(conn.Write(make([]byte, i%maxSize)))
		}
		for i := range 2*batchSize + 9 {
			expect(t, conn, i%maxSize)
		}
	})
}

func TestAnswersComeFromTheAddressThatWasCalled(t *testing.T) {
	for _, network := range []string{"udp", "udp4"} {
		eachDevice(t, network, ":0", func(t *testing.T, socket *Socket, port uint16) {
			if _, isPortable := socket.device.(portable); isPortable || runtime.GOOS != "linux" {
				return
			}
			conn := connect(t, "127.0.0.2", port)
			must(conn.Write([]byte("x")))
			expect(t, conn, 1)
		})
	}
}

func TestOneBadAddressDoesNotHoldUpItsBatch(t *testing.T) {
	var unsent atomic.Int64
	listen := func() *net.UDPConn { return must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})) }
	socket, far := must(New(listen(), Options{MaxSize: maxSize, Unsent: func(n int) { unsent.Add(int64(n)) }})), listen()
	defer socket.Close()
	defer far.Close()
	good := Peer{Remote: netip.MustParseAddrPort(far.LocalAddr().String())}
	socket.Send(good, []byte("1"))
	socket.Send(Peer{Remote: netip.AddrPortFrom(netip.IPv6Loopback(), good.Remote.Port())}, []byte("2"))
	socket.Send(good, []byte("3"))
	socket.Flush()
	expect(t, far, 1)
	expect(t, far, 3)
	if unsent.Load() != 1 {
		t.Errorf("%d were reported unsent", unsent.Load())
	}
}

// counter is a device that notes the size of each write.
type counter struct {
	device
	writes []int
}

func (c *counter) write(packets []Packet) int {
	c.writes = append(c.writes, len(packets))
	return 0
}

func TestAQueueOf64DatagramsIsSentWithoutAFlush(t *testing.T) {
	var c counter
	socket := &Socket{device: &c}
	for range 100 {
		socket.Send(Peer{}, nil)
	}
	if len(c.writes) != 1 || c.writes[0] != 64 {
		t.Errorf("writes of %v", c.writes)
	}
}
