package main

import (
	"encoding/binary"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"

	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/wtconn"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// carrier takes envelopes to the other end.
type carrier interface {
	Send(envelope []byte) error
	Receive() ([]byte, error)
	Close()
}

type plainUDP struct{ socket *netsim.Socket }

func (u plainUDP) Send(envelope []byte) error {
	_, err := u.socket.Write(envelope)
	return err
}

func (u plainUDP) Receive() ([]byte, error) {
	buffer := make([]byte, transport.MaxPayload)
	n, err := u.socket.Read(buffer)
	return buffer[:n], err
}

func (u plainUDP) Close() { u.socket.Close() }

func overUDP(_ *testing.T, client, server *netsim.Socket) (a, b carrier) {
	return plainUDP{client}, plainUDP{server}
}

func overWebTransport(t *testing.T, client, server *netsim.Socket) (a, b carrier) {
	secure := must(selfSigned())
	secure.NextProtos = []string{http3.NextProtoH3}
	listener := must(quic.Listen(server, secure, wtconn.QUICConfig()))
	dialed := must(quic.Dial(t.Context(), client, client.RemoteAddr(), secure, wtconn.QUICConfig()))
	accepted, sessions := must(listener.Accept(t.Context())), make(chan *webtransport.Session, 1)
	web := &webtransport.Server{H3: new(http3.Server), Config: wtconn.SessionConfig()}
	web.H3.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { sessions <- must(web.Upgrade(w, r)) })
	go func() { _ = web.ServeQUICConn(accepted) }()
	t.Cleanup(func() {
		web.Close()
		client.Close()
		server.Close()
		time.Sleep(time.Minute)
	})
	_, session, err := must(new(webtransport.Transport).NewClientConn(dialed)).Dial(t.Context(), "https://latency", nil) //nolint:bodyclose // The session owns the body.
	return wtconn.New(dialed, must(session, err)), wtconn.New(accepted, <-sessions)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// streamSnapshots offers so many bytes a second, at 30 snapshots a second and within the byte budget, to a client
// that sends 60 packets a second. It returns the age of each fragment that arrives, and their bytes a second.
func streamSnapshots(client, server carrier, offered int, duration time.Duration) (ages *tally, rate float64) {
	settings, began := reliable.DefaultSettings(), time.Now()
	up, down := reliable.NewConn(&settings, 0), reliable.NewConn(&settings, 0)
	var mu sync.Mutex
	var delays []time.Duration
	var readers sync.WaitGroup
	for from, conn := range map[carrier]*reliable.Conn{client: up, server: down} {
		readers.Go(func() {
			for packet, err := from.Receive(); err == nil; packet, err = from.Receive() {
				envelope, now := must(new(reliable.Decoder).Decode(packet)), time.Since(began)
				mu.Lock()
				if conn.Receive(envelope, now) == nil {
					conn.Keep(envelope.Seq, false, now)
				}
				if body := envelope.Snapshot.GetBody(); body != nil {
					delays, rate = append(delays, now-time.Duration(binary.BigEndian.Uint64(body))), rate+float64(len(body))/duration.Seconds()
				}
				mu.Unlock()
			}
		})
	}
	for tick := range uint64(duration / period) {
		mu.Lock()
		now := time.Since(began)
		_ = client.Send(up.Pack(nil, new(wirev1.Envelope), now))
		for size := min(offered/30, down.Allowance(now)); tick%2 == 0 && size > 0; size -= reliable.FragmentSize {
			body := binary.BigEndian.AppendUint64(nil, uint64(now))
			body = append(body, make([]byte, max(min(size, reliable.FragmentSize)-len(body), 0))...)
			_ = server.Send(down.Pack(nil, &wirev1.Envelope{Snapshot: &wirev1.Snapshot{Tick: tick + 1, Body: body}}, now))
		}
		mu.Unlock()
		time.Sleep(period)
	}
	client.Close()
	server.Close()
	readers.Wait()
	ages = new(tally)
	ages.add(delays, 0)
	return ages, rate
}

// QUIC takes loss for congestion, so its window lies under Rally's byte budget, which does not.
func TestSnapshotsUnderQUICsCongestionControlInVirtualTime(t *testing.T) {
	t.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
	for _, loss := range []float64{0, 0.02, 0.1} {
		for _, offered := range []int{10 << 10, 30 << 10, 150 << 10} {
			for name, connect := range map[string]func(*testing.T, *netsim.Socket, *netsim.Socket) (a, b carrier){"udp": overUDP, "webtransport": overWebTransport} {
				synctest.Test(t, func(t *testing.T) {
					client, server := netsim.Pipe(1, condition{loss: loss}.profile())
					a, b := connect(t, client, server)
					ages, rate := streamSnapshots(a, b, offered, time.Minute)
					t.Logf("%.0f%% loss, %d KiB/s offered, %s: %.0f KiB/s arrive, %v old at the median and %v at p99",
						100*loss, offered>>10, name, rate/1024, ages.quantile(0.5).Round(time.Millisecond), ages.quantile(0.99).Round(time.Millisecond))
					if ages.quantile(0.5) > 150*time.Millisecond || rate < 8<<10 {
						t.Error("the byte budget has not followed the window")
					}
				})
			}
		}
	}
}
