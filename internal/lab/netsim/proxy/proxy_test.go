package proxy

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rally/rally/internal/lab/netsim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// udpServer answers each datagram with its own name, the datagram and the sender's address.
func udpServer(t *testing.T, name string) string {
	conn := must(net.ListenPacket("udp", "127.0.0.1:0"))
	t.Cleanup(func() { conn.Close() })
	go pump(conn.ReadFrom, func(packet []byte, from net.Addr) {
		_, _ = conn.WriteTo([]byte(name+" "+string(packet)+" "+from.String()), from)
	})
	return conn.LocalAddr().String()
}

func tcpEcho(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func start(t *testing.T, config Config) *Proxy {
	p := must(Listen(config))
	t.Cleanup(p.Close)
	return p
}

func connect(t *testing.T, network, address string) net.Conn {
	conn := must(net.Dial(network, address))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func read(conn net.Conn, wait time.Duration) (string, error) {
	buffer := make([]byte, 100)
	_ = conn.SetReadDeadline(time.Now().Add(wait))
	n, err := conn.Read(buffer)
	return string(buffer[:n]), err
}

func ask(conn net.Conn, text string) string {
	must(conn.Write([]byte(text)))
	return must(read(conn, time.Minute))
}

func TestDelayAppliesEachWay(t *testing.T) {
	p := start(t, Config{UDP: udpServer(t, "a"), TCP: tcpEcho(t), Profile: netsim.Profile{Delay: 30 * time.Millisecond}})
	for _, conn := range []net.Conn{connect(t, "udp", p.UDPAddr()), connect(t, "tcp", p.TCPAddr())} {
		began := time.Now()
		if answer := ask(conn, "ping"); !strings.Contains(answer, "ping") || time.Since(began) < 60*time.Millisecond {
			t.Errorf("got %q after %v", answer, time.Since(began))
		}
	}
}

func TestClientsTakeTurnsAndRebindMovesThem(t *testing.T) {
	p := start(t, Config{UDP: udpServer(t, "a") + "," + udpServer(t, "b")})
	conn := connect(t, "udp", p.UDPAddr())
	first, again := ask(conn, "x"), ask(conn, "x")
	p.Rebind()
	if moved := ask(conn, "x"); first != again || first[0] != 'a' || moved[0] != 'b' {
		t.Errorf("answers: %q, %q, then %q", first, again, moved)
	}
}

func TestOutageLosesDatagramsAndStallsTCP(t *testing.T) {
	p := start(t, Config{UDP: udpServer(t, "a"), TCP: tcpEcho(t)})
	udp, tcp := connect(t, "udp", p.UDPAddr()), connect(t, "tcp", p.TCPAddr())
	p.SetDown(false, true)
	for _, conn := range []net.Conn{udp, tcp} {
		must(conn.Write([]byte("early")))
		if answer, err := read(conn, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("in an outage: %q, %v", answer, err)
		}
	}
	p.SetDown(false, false)
	if answer := must(read(tcp, time.Minute)); answer != "early" {
		t.Errorf("TCP afterwards: %q", answer)
	}
	if answer := ask(udp, "late"); answer[0] != 'a' {
		t.Errorf("UDP afterwards: %q", answer)
	}
}

func TestLossNeverDamagesATCPStream(t *testing.T) {
	p := start(t, Config{TCP: tcpEcho(t), Profile: netsim.Profile{Loss: 0.1, Jitter: 5 * time.Millisecond, Duplicate: 0.5}})
	conn, sent, got := connect(t, "tcp", p.TCPAddr()), make([]byte, 50_000), make([]byte, 50_000)
	rand.Read(sent)
	must(conn.Write(sent))
	must(io.ReadFull(conn, got))
	if !bytes.Equal(sent, got) {
		t.Error("the stream changed")
	}
}

func TestBadConfigIsNamed(t *testing.T) {
	for want, config := range map[string]Config{
		"no target": {},
		"no-port":   {UDP: "no-port"},
		"loss":      {UDP: udpServer(t, "a"), Profile: netsim.Profile{Loss: 2}},
	} {
		if _, err := Listen(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a word of %q", err, want)
		}
	}
}
