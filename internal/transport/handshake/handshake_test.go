package handshake

import (
	"bytes"
	"encoding/hex"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/refusal"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture reads bytes that were made by the first release. They must never change.
func fixture(name string) []byte {
	return must(hex.DecodeString(strings.Join(strings.Fields(string(must(os.ReadFile("testdata/"+name+".hex")))), "")))
}

var (
	ring        = must(keyring.New(strings.Repeat("k", 32)))
	entitlement = token.Entitlement{MatchID: "m", Seat: 1, Grant: 2}
	accepted    = &wirev1.OpenReply{Status: wirev1.OpenStatus_OPEN_STATUS_ACCEPTED, ConnectionId: 42}
)

func fixedClient() *Client {
	return must(NewClient(must(token.Parse(token.Mint(ring, entitlement, nil))), 0, strings.NewReader(strings.Repeat("client", 7))))
}

func parse(packet []byte) (Init, error) {
	header, err := datagram.ParseHeader(packet)
	if err != nil || header.Type != datagram.Init {
		return Init{}, datagram.ErrJunk
	}
	return ParseInit(header, packet)
}

func verify(packet []byte) (*Request, error) {
	init, err := parse(packet)
	if err != nil {
		return nil, err
	}
	return Verify(ring, init, strings.NewReader(strings.Repeat("server", 6)))
}

func TestFixtures(t *testing.T) {
	client := fixedClient()
	if !bytes.Equal(client.Init(), fixture("init")) {
		t.Errorf("init = %x", client.Init())
	}
	request := must(verify(fixture("init")))
	reply, keys, err := request.Answer(accepted)
	if request.Entitlement != entitlement || !bytes.Equal(reply, fixture("reply")) {
		t.Errorf("entitlement %+v, reply %x, %v", request.Entitlement, reply, err)
	}
	answer := client.Receive(fixture("reply"))
	if answer.Reply.GetConnectionId() != 42 || answer.Keys != (datagram.Keys{Send: keys.Receive, Receive: keys.Send}) || keys.Send == keys.Receive {
		t.Errorf("the ends disagree: %v", answer.Reply)
	}
	if bad := wirev1.OpenStatus_OPEN_STATUS_BAD_TOKEN; !bytes.Equal(Refusal(client.id, bad), fixture("refusal")) || !errors.Is(client.Receive(fixture("refusal")).Refused, refusal.ErrBadToken) {
		t.Errorf("refusal = %x", Refusal(client.id, bad))
	}
	if !client.Receive(fixture("cookie")).Resend || client.Receive(fixture("cookie")).Resend {
		t.Error("a cookie should cause one resend")
	}
}

func TestDamagedInitFails(t *testing.T) {
	init := fixture("init")
	for i := range init {
		altered := bytes.Clone(init)
		altered[i] ^= 1
		inCookie := i >= datagram.HeaderSize && i < datagram.HeaderSize+cookieSize
		if _, err := verify(altered); (err == nil) != inCookie {
			t.Errorf("byte %d altered: %v", i, err)
		}
		if _, err := verify(init[:i]); err == nil {
			t.Errorf("%d bytes passed", i)
		}
	}
}

func TestDamagedRepliesDoNotSpoilTheAttempt(t *testing.T) {
	client, reply := fixedClient(), fixture("reply")
	lowOrder := bytes.Clone(reply)
	clear(lowOrder[datagram.HeaderSize:][:32])
	bad := [][]byte{lowOrder, Refusal(client.id, wirev1.OpenStatus_OPEN_STATUS_MATCH_OVER), Refusal(1, wirev1.OpenStatus_OPEN_STATUS_BAD_TOKEN)}
	for i := range reply {
		altered := bytes.Clone(reply)
		altered[i] ^= 1
		bad = append(bad, altered, reply[:i])
	}
	for _, packet := range bad {
		if answer := client.Receive(packet); answer != (Answer{}) {
			t.Errorf("%x meant %+v", packet, answer)
		}
	}
	if client.Receive(reply).Reply == nil {
		t.Error("the genuine reply was not taken")
	}
}

func TestReplyIsNeverLongerThanTheInit(t *testing.T) {
	long := &wirev1.OpenReply{Redirect: &wirev1.Endpoint{Ws: strings.Repeat("x", InitSize-60)}}
	if _, _, err := must(verify(fixture("init"))).Answer(long); !errors.Is(err, ErrLongReply) {
		t.Errorf("got %v", err)
	}
}

func FuzzInit(f *testing.F) {
	genuine := must(parse(fixture("init"))).Digest()
	f.Add(fixture("init"))
	f.Fuzz(func(t *testing.T, packet []byte) {
		if _, err := verify(packet); err == nil && must(parse(packet)).Digest() != genuine {
			t.Error("an Init that no client made was verified")
		}
	})
}

func FuzzAnswer(f *testing.F) {
	for _, name := range []string{"reply", "refusal", "cookie"} {
		f.Add(fixture(name))
	}
	client, genuine := fixedClient(), fixture("reply")
	f.Fuzz(func(t *testing.T, packet []byte) {
		if (client.Receive(packet).Reply != nil) != bytes.Equal(packet, genuine) {
			t.Error("only the genuine reply should be taken")
		}
	})
}
