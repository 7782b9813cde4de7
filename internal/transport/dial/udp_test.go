package dial

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/handshake"
	"github.com/rally/rally/internal/transport/refusal"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	ring = must(keyring.New(strings.Repeat("k", 32)))
	seat = must(token.Parse(token.Mint(ring, token.Entitlement{MatchID: "m"}, nil)))
)

// script is the server's side of a test, in virtual time.
type script struct {
	*netsim.Socket
	sealer datagram.Sealer
	opener datagram.Opener
}

func (s *script) next() []byte {
	buffer := make([]byte, 2048)
	return buffer[:must(s.Read(buffer))]
}

func (s *script) nextInit() handshake.Init {
	packet := s.next()
	return must(handshake.ParseInit(must(datagram.ParseHeader(packet)), packet))
}

func (s *script) accept(init handshake.Init) {
	reply, keys, _ := must(handshake.Verify(ring, init, rand.Reader)).Answer(
		&wirev1.OpenReply{Status: wirev1.OpenStatus_OPEN_STATUS_ACCEPTED, ConnectionId: 7})
	s.sealer, s.opener = datagram.NewSealer(7, keys.Send), datagram.NewOpener(keys.Receive)
	must(s.Write(reply))
}

func (s *script) refuse(init handshake.Init) {
	must(s.Write(handshake.Refusal(init.ID, wirev1.OpenStatus_OPEN_STATUS_BAD_TOKEN)))
}

func dialScript(t *testing.T, serve func(*script)) (Conn, time.Duration, error) {
	near, far := netsim.Pipe(1, netsim.Profile{})
	go serve(&script{Socket: far})
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	began := time.Now()
	conn, err := Over(ctx, near, seat, 0)
	return conn, time.Since(began), err
}

func TestHandshakeTiming(t *testing.T) {
	for name, c := range map[string]struct {
		serve func(*script)
		took  time.Duration
		err   error
	}{
		"lost twice": {func(s *script) { s.next(); s.next(); s.accept(s.nextInit()) }, 500 * time.Millisecond, nil},
		"no answer":  {func(*script) {}, 10 * time.Second, context.DeadlineExceeded},
		"refused":    {func(s *script) { s.refuse(s.nextInit()) }, 500 * time.Millisecond, refusal.ErrBadToken},
		"a reply overrules a refusal": {
			func(s *script) { s.refuse(s.nextInit()); s.accept(s.nextInit()) }, 250 * time.Millisecond, nil,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			conn, took, err := dialScript(t, c.serve)
			if took != c.took || !errors.Is(err, c.err) {
				t.Errorf("%s: %v after %v", name, err, took)
			}
			time.Sleep(time.Minute)
			if err == nil {
				if _, err := conn.(*udpConn).socket.Write(nil); err != nil {
					t.Errorf("%s: the socket was closed afterwards", name)
				}
			}
		})
	}
}

func TestALinkToTheOwnerDoesNotPassForAStandbyLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := netsim.Pipe(1, netsim.Profile{})
		released := &script{Socket: far}
		go func() { released.accept(released.nextInit()) }()
		if _, err := Over(t.Context(), near, seat, 9); !errors.Is(err, ErrUnavailable) {
			t.Errorf("got %v", err)
		}
	})
}

func TestClientSkipsBadDatagramsAndAnswersChallenges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _, _ := dialScript(t, func(s *script) {
			s.accept(s.nextInit())
			first := s.sealer.Seal(nil, datagram.Envelope, []byte("first"))
			for length := range first {
				must(s.Write(first[:length]))
			}
			forgedClose := datagram.NewSealer(7, [32]byte{})
			for _, packet := range [][]byte{
				first, first, forgedClose.Seal(nil, datagram.Close, nil), make([]byte, 2000),
				s.sealer.Seal(nil, datagram.Challenge, []byte("second")),
			} {
				must(s.Write(packet))
			}
			response, _, _ := s.opener.Open(s.next())
			must(s.Write(s.sealer.Seal(nil, datagram.Envelope, response)))
			must(s.Write(s.sealer.Seal(nil, datagram.Close, nil)))
		})
		var heard []string
		envelope, err := conn.Receive()
		for ; err == nil; envelope, err = conn.Receive() {
			heard = append(heard, string(envelope))
		}
		if strings.Join(heard, " ") != "first second" || !errors.Is(err, ErrClosed) || !errors.Is(conn.Send(nil), ErrClosed) {
			t.Errorf("heard %q, and then %v", heard, err)
		}
	})
}

// bouncing is a socket whose every read reports a bounced datagram, until it has failed 1,000 times.
type bouncing struct{ reads int }

func (b *bouncing) Read([]byte) (int, error) {
	b.reads++
	if b.reads == 1000 {
		return 0, net.ErrClosed
	}
	return 0, errors.New("connection refused")
}

func (*bouncing) Write(packet []byte) (int, error) { return len(packet), nil }
func (*bouncing) Close() error                     { return nil }

func TestALinkEndsAfter256ReadErrorsInARow(t *testing.T) {
	var socket bouncing
	conn := &udpConn{socket: &socket, sealer: datagram.NewSealer(7, [32]byte{})}
	if _, err := conn.Receive(); !errors.Is(err, ErrClosed) || socket.reads != 256 {
		t.Errorf("%v after %d reads", err, socket.reads)
	}
}
